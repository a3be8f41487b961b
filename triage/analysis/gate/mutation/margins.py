"""Compare how far a number may be off before the old test notices, and before the new one does."""

from dataclasses import replace

from triage.analysis.diagnosis.findings import Rounding
from triage.analysis.gate.mutation.comparison import MutationComparison, Survivor
from triage.analysis.gate.mutation.model import Mutation
from triage.analysis.gate.mutation.selection import MutationSelector

# Relative errors from a hundred-thousandth up to 93%.
ERROR_SIZES = tuple(1e-5 * 2 ** (step / 2) for step in range(34))
# The old test must be tighter by this much. An array's own errors narrow what it lets through.
SLACK = {"number": 1.25, "array": 4.0}
ONE_SIDED_SLACK, LEAST_ONE_SIDED = 4.0, 0.1
# A tolerance may be four times the measured error, and that error may lean the other way.
ALLOWED_ERRORS = 5
MOST_MARGINS, RUNS_PER_MARGIN = 4, 12


def find_wider_margin(
    comparison: MutationComparison, selector: MutationSelector, seconds: float
) -> Survivor | None:
    """Return a numeric error that only the old test notices, searching for about `seconds`."""
    subject, old, new = comparison.subject, comparison.old, comparison.new
    rounding = subject.cause and subject.policy.may_loosen_tolerance and subject.cause.rounding
    # The cheapest run, since another may have paid for a preload.
    cheapest = min(filter(None, comparison.run.durations.values()), default=0)
    cost = max(new.record.seconds if new.record else 0, cheapest)
    affordable = int(seconds / max(cost * (2 if rounding else RUNS_PER_MARGIN), 0.01))
    # A new bound for rounding is measured by the static check, whatever it costs.
    if old.assertions - new.assertions and not rounding:
        affordable = max(affordable, 1)
    most = MOST_MARGINS if comparison.is_cheap else min(affordable, MOST_MARGINS)
    survivors = (
        _wider_than_rounding(comparison, mutation, rounding, size)
        if rounding
        else _wider_than_before(comparison, mutation, kind)
        for mutation, kind, size in selector.numbers()[:most]
    )
    return next(filter(None, survivors), None)


def _off_by(mutation: Mutation, *errors: float) -> list[Mutation]:
    return [replace(mutation, way="scaled", by=float(f"{error:.3g}")) for error in errors]


def _largest_surviving(comparison: MutationComparison, mutation: Mutation) -> list[float]:
    """Return the largest errors, up and down, that survive the new test; 0 for none."""
    survived, killed = [-1, -1], [len(ERROR_SIZES)] * 2
    while unsettled := [side for side in (0, 1) if killed[side] - survived[side] > 1]:
        # Most checks are either exact or indifferent, so the ends come first.
        indices = [
            0 if survived[side] < 0
            else len(ERROR_SIZES) - 1 if killed[side] == len(ERROR_SIZES)
            else (survived[side] + killed[side]) // 2
            for side in unsettled
        ]  # fmt: skip
        errors = [
            ERROR_SIZES[index] * (-1) ** side
            for side, index in zip(unsettled, indices, strict=True)
        ]
        outcomes = comparison.run_new(_off_by(mutation, *errors))
        for side, index, (outcome, _) in zip(unsettled, indices, outcomes, strict=True):
            (killed if outcome.killed or not outcome.ran else survived)[side] = index
    return [ERROR_SIZES[index] if index >= 0 else 0 for index in survived]


def _wider_than_before(
    comparison: MutationComparison, mutation: Mutation, kind: str
) -> Survivor | None:
    """Compare the width of the range that passes. A new value or seed may move the range."""
    up, down = _largest_surviving(comparison, mutation)
    if not (up or down):
        return None
    half = (up + down) / 2 / SLACK[kind]
    if comparison.old_kills_all(_off_by(mutation, half, -half)):
        return Survivor(_off_by(mutation, up if up >= down else -down)[0])
    if ERROR_SIZES[-1] not in (up, down):
        return None
    for error in (up, -down):
        tighter = _off_by(mutation, error / ONE_SIDED_SLACK)
        if abs(error) >= LEAST_ONE_SIDED and comparison.old_kills_all(tighter):
            return Survivor(_off_by(mutation, error)[0])
    return None


def _wider_than_rounding(
    comparison: MutationComparison, mutation: Mutation, rounding: Rounding, size: float
) -> Survivor | None:
    """Look for a surviving error that is larger than the measured rounding excuses."""
    allowed = ALLOWED_ERRORS * rounding.worst_error + rounding.old_bound
    if rounding.bound == "absolute":
        allowed = allowed / size if size else 1
    if not 0 < allowed < ERROR_SIZES[-1] / 2:
        return None
    mutations = _off_by(mutation, 2 * allowed, -2 * allowed)
    if any(outcome.killed or not outcome.ran for outcome, _ in comparison.run_new(mutations)):
        return None
    old_kills = comparison.old_kills_all(_off_by(mutation, allowed, -allowed))
    return Survivor(mutations[0]) if old_kills else None
