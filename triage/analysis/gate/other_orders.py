"""Check that a fix for test order also holds when its tests run in the other order, and twice."""

from dataclasses import dataclass, replace

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.applied_patch import AppliedPatch, failing_conditions
from triage.analysis.gate.phrases import describe_outcome
from triage.analysis.jobs.failure_matcher import messages_alike
from triage.analysis.jobs.trials import Record
from triage.base.text import short_name

LABEL = "in the other order and twice"
_FAILURES = ("failed", "crashed", "timed-out")


@dataclass(frozen=True)
class OrdersResult:
    """Whether the fix holds, the evidence in a sentence, and the keys of the trials."""

    holds: bool
    detail: str
    runs: tuple[str, ...]


def holds_in_other_orders(change: AppliedPatch, cause: Cause) -> OrdersResult | None:
    """Run the test first, and then twice more after the others. None if order is not the cause.

    A failure there refuses the patch, unless it is another one that main has too.
    """
    if not (cause.polluters or cause.prerequisites):
        return None
    case, failing = change.case, failing_conditions(cause)
    test = failing.target
    others = tuple(each for each in (*failing.before, *cause.prerequisites) if each != test)
    order = replace(failing, before=(test, *others, test, *others), fresh=case.plain.fresh)
    trial = case.trial(f"with the patch, {LABEL}", change.applied(order))
    failures = [record for record in trial.records if record.outcome in _FAILURES]
    trials, on_main = [trial], []
    # Where the test needs others, only after them does main show its other faults.
    for before in dict.fromkeys((order.before, (*cause.prerequisites, test))):
        if any(not _is_among(record, on_main) for record in failures):
            trials.append(case.trial(LABEL, replace(order, before=before)))
            on_main += [r for r in trials[-1].records if not _same(r, cause.failing.failure)]
    runs = tuple(each.key for each in trials)
    if trial.record is None and not failures:
        return OrdersResult(
            False, f"Run {LABEL}, it {describe_outcome(None, trial.problem)}.", runs
        )
    if not failures:
        return OrdersResult(True, f"The tests involved also pass {LABEL}.", runs)
    new = next((record for record in failures if not _is_among(record, on_main)), None)
    shown = new or failures[0]
    detail = f"Run {LABEL} with the patch, {short_name(shown.test)} {describe_outcome(shown)}"
    return OrdersResult(not new, detail + ("." if new else "; it does so without it too."), runs)


def _is_among(record: Record, others: list[Record]) -> bool:
    return any(_same(record, other) for other in others)


def _same(one: Record, other: Record | None) -> bool:
    """Whether one test ended alike in two runs. Lines are not compared, as a patch moves them."""
    if other is None or (one.test, one.outcome) != (other.test, other.outcome):
        return False
    return all(
        first.exception == second.exception and messages_alike(first.message, second.message)
        for first, second in zip(one.errors[:1], other.errors[:1], strict=False)
    )
