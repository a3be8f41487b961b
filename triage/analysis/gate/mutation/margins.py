"""How far a number may be off before the test notices, before and after the patch."""

from dataclasses import replace

from triage.analysis.diagnosis.findings.rounding import Rounding
from triage.analysis.gate.mutation.comparison import Miss, MutationComparison
from triage.analysis.gate.mutation.model import Fault

# Relative errors from a hundred-thousandth up to 93%.
LADDER = tuple(1e-5 * 2 ** (step / 2) for step in range(34))
# The old test must be tighter by this much. An array's own errors narrow what it lets through.
SLACK = {"number": 1.25, "array": 4.0}
ONE_SIDED_SLACK, LEAST_ONE_SIDED = 4.0, 0.1
# A tolerance may be four times the measured error, and that error may lean the other way.
ALLOWED_ERRORS = 5


def _off_by(fault: Fault, *errors: float) -> list[Fault]:
    return [replace(fault, way="scaled", by=float(f"{error:.3g}")) for error in errors]


def _largest_missed(duel: MutationComparison, fault: Fault) -> list[float]:
    """Upwards and downwards, the largest error that the new test lets through; 0 for none."""
    missed, caught = [-1, -1], [len(LADDER)] * 2
    while unsettled := [side for side in (0, 1) if caught[side] - missed[side] > 1]:
        # Most checks are either exact or indifferent, so the ends come first.
        rungs = [
            0 if missed[side] < 0
            else len(LADDER) - 1 if caught[side] == len(LADDER)
            else (missed[side] + caught[side]) // 2
            for side in unsettled
        ]  # fmt: skip
        errors = [LADDER[rung] * (-1) ** side for side, rung in zip(unsettled, rungs, strict=True)]
        reactions = duel.new_meets(_off_by(fault, *errors))
        for side, rung, (reaction, _) in zip(unsettled, rungs, reactions, strict=True):
            (caught if reaction.caught or not reaction.ran else missed)[side] = rung
    return [LADDER[rung] if rung >= 0 else 0 for rung in missed]


def widened(duel: MutationComparison, fault: Fault, kind: str) -> Miss | None:
    """A refreshed value or a seed moves the range that passes, so compare only its width."""
    up, down = _largest_missed(duel, fault)
    if not (up or down):
        return None
    half = (up + down) / 2 / SLACK[kind]
    if duel.old_catches_all(_off_by(fault, half, -half)):
        return Miss(_off_by(fault, up if up >= down else -down)[0])
    if LADDER[-1] not in (up, down):
        return None
    for error in (up, -down):
        tighter = _off_by(fault, error / ONE_SIDED_SLACK)
        if abs(error) >= LEAST_ONE_SIDED and duel.old_catches_all(tighter):
            return Miss(_off_by(fault, error)[0])
    return None


def beyond_rounding(
    duel: MutationComparison, fault: Fault, rounding: Rounding, size: float
) -> Miss | None:
    """Rounding excuses errors up to its own size, and no larger ones."""
    allowed = ALLOWED_ERRORS * rounding.worst_error + rounding.old_bound
    if rounding.bound == "absolute":
        allowed = allowed / size if size else 1
    if not 0 < allowed < LADDER[-1] / 2:
        return None
    faults = _off_by(fault, 2 * allowed, -2 * allowed)
    if any(reaction.caught or not reaction.ran for reaction, _ in duel.new_meets(faults)):
        return None
    return Miss(faults[0]) if duel.old_catches_all(_off_by(fault, allowed, -allowed)) else None
