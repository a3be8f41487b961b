"""Randomness: the test draws from an unseeded generator, and some seeds fail."""

from triage.analysis.causes.definition import CauseDefinition
from triage.analysis.causes.wording import Wording
from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.cause_search import CauseSearch
from triage.analysis.diagnosis.detector import Detector
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.jobs.arms import Arm
from triage.analysis.repair import seeds
from triage.base.document import code, listed


def _find_passing_seed(search: CauseSearch) -> Cause | None:
    passing = search.first_passing([variations.random_seeds(search.conditions, 60)])
    return search.by_seed("randomness", "seed", search.rate.arm, passing) if passing else None


def _find_in_measured_runs(search: CauseSearch) -> Cause | None:
    """Keep the seeds of a run that failed and of one that passed, and see whether they decide."""
    failing, passing = search.rate.first("failed"), search.rate.first("passed")
    if not (failing and passing):
        return None
    pinned = [Arm("", conditions, 4, vary=()) for conditions in (failing, passing)]
    bad, good = search.case.compare(*(arm.but("with one seed kept") for arm in pinned))
    seed_decides = bad.always_failed and good.always_passed
    return search.by_seed("randomness", "seed", pinned[0], pinned[1]) if seed_decides else None


def _explanation(cause: Cause) -> str:
    assert cause.pinned is not None and cause.control is not None
    bad, good = cause.pinned.arm.conditions, cause.control.arm.conditions
    drawn = listed(map(code, cause.random_sources)) or "a random generator"
    return (
        f"It draws from {drawn} without a seed. "
        f"With seed {bad.seed} it fails every time, and with seed {good.seed} it passes."
    )


DEFINITION = CauseDefinition(
    kind="randomness",
    detector=Detector(
        steady=_find_passing_seed, intermittent=_find_in_measured_runs, command_loops=True
    ),
    recipes=(seeds.recipe,),
    policy=GatePolicy(
        may_change_incidentals=True,
        may_add_samples=True,
        may_mock_surroundings=True,
        may_ignore_order=True,
        may_ignore_off_by_one=True,
    ),
    wording=Wording(name="unseeded randomness", label="Randomness", explanation=_explanation),
)
