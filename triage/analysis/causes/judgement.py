"""Put a patch through the gate under the policy of its cause."""

from dataclasses import replace

from triage.analysis.causes.table import policy_for, waits_for_acceptance
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.outdated.refresh import find_refresh
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.checks import Check, Judgement, Submission, Unreproduced
from triage.analysis.gate.judge import GateRun
from triage.analysis.gate.static import weakens_nothing
from triage.base.git import GitError


def judge(
    case: Case, failure: Cause | Unreproduced | None, submission: Submission, *, thorough: bool
) -> Judgement:
    """Judge a patch. `failure` is None for a review; unless `thorough`, stop at a refusal."""
    try:
        patched = case.scratch.patched(case.main, [submission.patch])
    except GitError as error:
        return Judgement((Check("applies", False, f"It does not apply to main. {error}", True),))
    change = AppliedPatch(case, submission.patch, patched)
    if not change.files:
        return Judgement((Check("applies", False, "It changes nothing on main.", True),))
    waiver = next((w for w in submission.waivers if w.command == "accept"), None)
    if not (waiver and isinstance(failure, Cause)):
        return GateRun(change, failure, policy_for(failure), submission, thorough).judgement()
    # The waiver covers the accepted behaviour. Any other weakening still refuses the patch.
    accepted = _as_accepted(change, failure)
    judgement = GateRun(change, accepted, policy_for(accepted), submission, thorough).judgement()
    strict = weakens_nothing(case, failure, policy_for(failure), submission, patched)
    checks = (
        replace(strict, waived_by=waiver.actor)
        if check.name == strict.name and strict.refuses and not check.refuses
        else check
        for check in judgement.checks
    )
    return replace(judgement, checks=tuple(checks))


def _as_accepted(change: AppliedPatch, cause: Cause) -> Cause:
    """Return the cause as it is once a maintainer accepts the product's behaviour."""
    if waits_for_acceptance(cause):
        return cause.as_intended()
    refresh = find_refresh(change.case, cause.failing, cause.culprit, intended=True)
    if refresh and all(e.text in (change.patched.read(e.file) or "") for e in refresh.edits):
        accepted = replace(refresh, held=None)
        return replace(cause, kind="outdated-expectation", refresh=accepted, split=None)
    return cause
