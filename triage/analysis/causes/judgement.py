"""Put a patch through the gate under the policy of its cause."""

from dataclasses import replace

from triage.analysis.causes.table import policy_for, waits_for_acceptance
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.outdated.refresh import find_refresh
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.checks import Judgement, Submission, Unreproduced
from triage.analysis.gate.judge import judge_patch
from triage.analysis.gate.policy import GatePolicy


def judge(
    case: Case, failure: Cause | Unreproduced | None, submission: Submission, *, thorough: bool
) -> Judgement:
    """Judge a patch. `failure` is None for a review; unless `thorough`, stop at a refusal."""
    policy = policy_for(failure)
    return judge_patch(case, failure, policy, submission, _as_accepted, thorough=thorough)


def _as_accepted(change: AppliedPatch, cause: Cause) -> tuple[Cause, GatePolicy]:
    """Return the cause and policy that apply once a maintainer accepts the product's behaviour."""
    if waits_for_acceptance(cause):
        cause = cause.as_intended()
    else:
        refresh = find_refresh(change.case, cause.failing, cause.culprit, intended=True)
        if refresh and all(e.text in (change.patched.read(e.file) or "") for e in refresh.edits):
            accepted = replace(refresh, held=None)
            cause = replace(cause, kind="outdated-expectation", refresh=accepted, split=None)
    return cause, policy_for(cause)
