"""Check that a stored result still holds before it is given again."""

from collections.abc import Iterator
from dataclasses import dataclass

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.contrast import rerun_failing
from triage.analysis.facts.results import Facts
from triage.analysis.jobs.arms import Tally
from triage.analysis.jobs.experiments import Answer, Experiment
from triage.analysis.jobs.spec import VERSION, Executor, ExpectedFailure, JobConfig, JobSpec
from triage.analysis.jobs.trials import Trial, Verdict
from triage.base.codec import dump, load


@dataclass(frozen=True)
class UnstoredJobClient:
    """Runs jobs and keeps nothing: no claim rests on these runs, they only start a new round."""

    job_config: JobConfig
    executor: Executor

    def run(
        self, experiment: Experiment[Answer], expected: ExpectedFailure | None = None
    ) -> Answer:
        name = type(experiment).__name__
        spec = JobSpec(VERSION, name, dump(experiment), self.job_config, expected)
        answer: Answer = load(experiment.answer_type(), self.executor(spec, self))
        return answer

    def working_on(self, label: str) -> None:
        pass

    def finished(self, trial: Trial, verdict: Verdict, label: str, output: str) -> None:
        pass


def still_holds(case: Case, facts: Facts) -> bool:
    """Whether what failed fails and what passed passes. A dependency may have changed unseen."""
    cause = facts.cause
    if cause:
        fails = rerun_failing(case, cause.failing, "recheck", fresh=False).failed
        if bool(fails) == cause.stopped:
            return False
    arms = [tally.arm.but(runs=1, fresh=case.plain.fresh) for tally in _passing(facts)]
    return not arms or all(tally.always_passed for tally in case.compare(*arms))


def _passing(facts: Facts) -> Iterator[Tally]:
    """Yield the passes on which the outcome rests."""
    fix, cause = facts.fix, facts.cause
    if fix and fix.judgement and fix.judgement.after and not fix.is_skip:
        yield fix.judgement.after
    elif cause and cause.control and facts.fixed_since:
        yield cause.control
    elif facts.reproduction and cause is None:
        yield from (t for t in facts.reproduction.on_main.tallies[:1] if t.always_passed)
