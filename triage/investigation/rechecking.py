"""Check that a stored result still holds before it is given again."""

from collections.abc import Iterator
from dataclasses import dataclass

from triage.case import Case
from triage.codec import dump, load
from triage.diagnosis.contrast import seen_again
from triage.investigation.dossier import Dossier
from triage.jobs.arms import Tally
from triage.jobs.experiments import Answer, Experiment
from triage.jobs.spec import VERSION, Executor, Expected, JobSpec, Workplace
from triage.jobs.trials import Trial, Verdict


@dataclass(frozen=True)
class UnstoredBench:
    """Runs jobs and keeps nothing: no claim rests on these runs, they only start a new round."""

    workplace: Workplace
    executor: Executor

    def run(self, experiment: Experiment[Answer], expected: Expected | None = None) -> Answer:
        name = type(experiment).__name__
        spec = JobSpec(VERSION, name, dump(experiment), self.workplace, expected)
        answer: Answer = load(experiment.answer_type(), self.executor(spec, self))
        return answer

    def working_on(self, label: str) -> None:
        pass

    def finished(self, trial: Trial, verdict: Verdict, label: str, output: str) -> None:
        pass


def still_holds(case: Case, dossier: Dossier) -> bool:
    """Whether what failed fails and what passed passes. A dependency may have changed unseen."""
    cause = dossier.cause
    if cause:
        fails = seen_again(case, cause.failing, "recheck", fresh=False).failed
        if bool(fails) == cause.stopped:
            return False
    arms = [tally.arm.but(runs=1, fresh=case.plain.fresh) for tally in _passing(dossier)]
    return not arms or all(tally.always_passed for tally in case.compare(*arms))


def _passing(dossier: Dossier) -> Iterator[Tally]:
    """The passes on which the outcome rests."""
    fix, cause = dossier.fix, dossier.cause
    if fix and fix.judgement and fix.judgement.after and not fix.is_skip:
        yield fix.judgement.after
    elif cause and cause.control and dossier.fixed_since:
        yield cause.control
    elif dossier.reproduction and cause is None:
        yield from (t for t in dossier.reproduction.on_main.tallies[:1] if t.always_passed)
