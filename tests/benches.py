"""Real runs without a database, for tests of single experiments, recipes and checks."""

import sys
from contextlib import contextmanager
from functools import cache

from triage.case import Case
from triage.codec import dump, load
from triage.drafts import Drafts
from triage.jobs.spec import VERSION, JobSpec, Workplace
from triage.jobs.trials import Conditions
from triage.profile import Profile
from triage.settings import Configuration, Limits
from workers.interpreters import describe
from workers.runner import local_runner


@cache
def interpreter(python=sys.executable):
    return describe(python, Profile.extended_by(Configuration().profile))


class MemoryBench:
    def __init__(self, runner, workplace):
        self.runner, self.workplace = runner, workplace
        self.trials, self.outputs = [], {}

    def run(self, experiment, expected=None):
        name, done = type(experiment).__name__, tuple(self.trials)
        spec = JobSpec(VERSION, name, dump(experiment), self.workplace, expected, done=done)
        return load(experiment.answer_type(), self.runner(spec, self))

    def working_on(self, label):
        pass

    def finished(self, trial, verdict, label, output):
        self.trials.append(trial)
        self.outputs[trial.key] = output


@contextmanager
def open_case(project, test, home, configuration=None, pythons=(sys.executable,), **conditions):
    """A Case on the project's HEAD in which any failure counts."""
    configuration = configuration or Configuration()
    # A second slot costs a second checkout and preload, and xdist keeps the cores busy anyway.
    limits = {"parallel_runs": 1} | configuration.limits.model_dump(exclude_unset=True)
    workplace = Workplace(
        tuple(map(interpreter, pythons)),
        Limits(**limits),
        configuration.repository(None),
        configuration.sandbox,
        Profile.extended_by(configuration.profile),
    )
    # This environment's pytest plugins take longer to load than these small tests take to run.
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | workplace.repository.variables
    repository = workplace.repository.model_copy(update={"variables": variables})
    workplace = Workplace(**vars(workplace) | {"repository": repository})
    plain = Conditions(project.head, workplace.interpreters[0].path, test, **conditions)
    with (
        local_runner(home, project.repository) as runner,
        Drafts.temporary(project.repository) as drafts,
    ):
        yield Case(plain, None, workplace, drafts, MemoryBench(runner, workplace))
