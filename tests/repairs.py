"""Small projects whose repairs are tried by really running them."""

import textwrap
from contextlib import contextmanager
from dataclasses import replace

from tests.job_clients import open_case
from tests.projects import Project
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.leaks import name_leaks
from triage.analysis.jobs.arms import Arm
from triage.analysis.repair.trial_patches import with_trial_patch


@contextmanager
def shared_case(tmp_path_factory, files):
    """One project and one preloaded process for a whole table of tests; see `aimed_at`."""
    project = Project(tmp_path_factory.mktemp("project"))
    project.commit(files)
    with open_case(project, "", tmp_path_factory.mktemp("home")) as case:
        yield case


def aimed_at(case, test):
    return replace(case, plain=replace(case.plain, target=test))


def function(name, body, parameters="", depth=0):
    code = f"def {name}({parameters}):\n" + textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return textwrap.indent(code, "    " * depth) + "\n"


def pollution(case, *polluters):
    arm = Arm("after the polluter", replace(case.plain, before=polluters))
    (failing,) = case.compare(arm)
    assert failing.always_failed, failing
    return Cause("order-dependence", failing, polluters=polluters, leaks=name_leaks(case, arm))


def changed_lines(case, candidate):
    """The patch's lines without their indentation, such as "+import os"."""
    diff = case.scratch.diff(case.main, case.scratch.with_files(case.main, candidate.files))
    lines = (line for line in diff.splitlines() if not line.startswith(("+++", "---")))
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-" and line[1:].strip()]


def outcomes(case, cause, candidate):
    """Of all tests that run under the failing conditions, once the candidate is applied."""
    arm = with_trial_patch(case, cause.failing.arm, candidate.files)
    trials = case.observe("patched", *map(arm.attempt, range(arm.runs))).trials
    return {record.outcome for trial in trials for record in trial.records}
