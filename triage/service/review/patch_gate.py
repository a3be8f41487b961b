"""Put a patch through the gate during a review, for all of the tests that it must fix."""

from dataclasses import replace

from sqlalchemy.orm import Session

from triage.analysis.facts.results import Conclusion, PatchAttempt
from triage.analysis.facts.stages import Event, Stage
from triage.analysis.gate.before_after import FAILED_BEFORE
from triage.analysis.gate.checks import Check, Judgement, Submission
from triage.analysis.jobs.spec import BudgetSpent
from triage.investigation.context import StepContext
from triage.investigation.groups import group_member_check, judge_at
from triage.investigation.patch_history import refutation_of
from triage.reports import replies
from triage.reports.patch_review import why_unfinished
from triage.service.fleet.job_clients import JobFailed
from triage.service.review.iterations import Refused
from triage.service.review.skip_gate import judge_skip
from triage.store.queries.investigations import Investigation, facts_of
from triage.store.queries.transitions import change_stage, store_attempt, store_fact
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.landings import void_refuted_approval

# What ends an iteration's experiments with an answer rather than a wait.
CUT_SHORT = (Refused, BudgetSpent, JobFailed)


def why_cut_short(error: Exception, kind: str = "") -> str:
    """`kind` is the iteration's."""
    if isinstance(error, BudgetSpent):
        return replies.out_of_time(kind)
    return replies.job_failed(str(error)) if isinstance(error, JobFailed) else str(error)


def require_sandbox(context: StepContext) -> None:
    if context.unsafe:
        raise Refused(replies.unsafe(context.unsafe))


def judge_for_group(
    context: StepContext,
    investigation: Investigation,
    attempt: PatchAttempt,
    thorough: bool = False,
) -> Judgement:
    base = attempt.base or investigation.base
    submission = Submission(attempt.patch, attempt.words, attempt.waivers)
    all_facts = [part.facts for part in investigation.parts]
    if attempt.is_skip:
        return judge_skip(context, all_facts, base, submission)
    if not all(facts.cause for facts in all_facts):
        return Judgement((Check(FAILED_BEFORE, None, replies.NOT_REPRODUCED, True),))
    if refuted := refutation_of(context, attempt.patch):
        return Judgement(refuted)
    judgement = judge_at(context, all_facts[0], base, submission, thorough)
    if judgement is None:
        return Judgement((Check(FAILED_BEFORE, False, replies.passes_on(base), True),))
    for other in all_facts[1:]:
        if judgement.accepted or thorough:
            check = group_member_check(other, judge_at(context, other, base, submission))
            judgement = replace(judgement, checks=(*judgement.checks, check))
    return judgement


def store_patch(
    session: Session, row: InvestigationRow, attempt: PatchAttempt, actor: str
) -> PatchAttempt:
    """Store an attempt. If it becomes the current patch, the outcome and the stage follow."""
    patch = store_attempt(session, row, attempt)
    session.flush()
    if attempt.accepted or attempt.stands:
        _follow(session, row, attempt, actor)
    return replace(attempt, id=patch.id)


def _follow(session: Session, row: InvestigationRow, attempt: PatchAttempt, actor: str) -> None:
    if attempt.accepted and not attempt.is_skip:
        fixed_since = facts_of(session, row).fixed_since
        proved = Conclusion("already-fixed" if fixed_since else "fix-proposed")
        store_fact(session, row, "conclusion", proved)
    elif row.outcome == "fix-proposed":
        store_fact(session, row, "conclusion", Conclusion("diagnosed", replies.FIX_REPLACED))
    if attempt.accepted and row.stage == Stage.FINISHED:
        change_stage(session, row, Event.PATCH_PROVED, attempt.title, actor)
    refusal = attempt.judgement and attempt.judgement.refusal
    if refusal and not why_unfinished(attempt):
        void_refuted_approval(session, row.id, attempt.patch, attempt.pushed)
    if not attempt.accepted and row.stage == Stage.PROVED:
        change_stage(session, row, Event.PATCH_REFUSED, refusal or "someone else pushed", actor)
