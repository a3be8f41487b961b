"""Extend "passes after" for two tests that collided: the patch may only have moved the overlap."""

from dataclasses import replace

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.overlaps import Pair
from triage.analysis.gate.applied_patch import AppliedPatch, failing_conditions
from triage.analysis.gate.before_after import run_keys
from triage.analysis.gate.checks import Check
from triage.analysis.gate.phrases import describe_outcome
from triage.base.text import count, short_name


def with_other_overlaps(change: AppliedPatch, cause: Cause, check: Check) -> Check:
    """Return the check after a new search for a failing overlap of the patched tests."""
    if cause.collision is None or not check.passed:
        return check
    case, partner = change.case, cause.collision.partner
    pair = Pair.watched(case, change.applied(failing_conditions(cause)), partner)
    check = replace(check, runs=(*check.runs, pair.trial.key))
    name = short_name(partner)
    if not pair.passes:
        what = describe_outcome(pair.trial.record, pair.trial.problem)
        return replace(check, passed=False, detail=f"With the patch, after {name}, it {what}.")
    if all(record.test != partner for record in pair.trial.records):
        detail = f"With the patch {name} does not run, so the two could not be run at once."
        return replace(check, passed=None, detail=detail)
    arms = pair.held() or pair.started_together()
    found = case.search(*(arm.but(f"with the patch, {arm.label}") for arm in arms))
    check = replace(check, runs=(*check.runs, *run_keys(*found.tallies)))
    if found.hit:
        what = describe_outcome(found.hit.failure)
        detail = f"With the patch it still collides with {name}, at another moment: it {what}."
        return replace(check, passed=False, detail=detail)
    ways = count(len(arms), "other way")
    return replace(check, detail=f"{check.detail} It did not fail in {ways} of overlapping them.")
