"""Put a patch through the gate during a review, for all of the tests that it must fix."""

from dataclasses import replace

from sqlalchemy.orm import Session

from triage.fleet.benches import JobFailed
from triage.investigation.context import Context
from triage.investigation.dossier import Attempt, Conclusion
from triage.investigation.groups import fixes_too, judged_on
from triage.investigation.memory import refutation_of
from triage.investigation.stages import Event, Stage
from triage.jobs.spec import BudgetSpent
from triage.proof.checks import Check, Judgement, Submission
from triage.proof.passing import FAILED_BEFORE
from triage.reports import replies
from triage.reports.reviews import why_unfinished
from triage.review.skip_proof import judge_skip
from triage.review.turns import Refused
from triage.store.investigations import move, store_attempt, store_fact
from triage.store.landings import refute
from triage.store.reading import Standing, dossier_of
from triage.store.tables import InvestigationRow

# What ends an iteration's experiments with an answer rather than a wait.
CUT_SHORT = (Refused, BudgetSpent, JobFailed)


def why_cut_short(error: Exception, kind: str = "") -> str:
    """`kind` is the iteration's."""
    if isinstance(error, BudgetSpent):
        return replies.out_of_time(kind)
    return replies.job_failed(str(error)) if isinstance(error, JobFailed) else str(error)


def check_safe(context: Context) -> None:
    if context.unsafe:
        raise Refused(replies.unsafe(context.unsafe))


def verdict_on(
    context: Context,
    standing: Standing,
    attempt: Attempt,
    thorough: bool = False,
) -> Judgement:
    base = attempt.base or standing.base
    submission = Submission(attempt.patch, attempt.words, attempt.waivers)
    dossiers = [part.dossier for part in standing.parts]
    if attempt.is_skip:
        return judge_skip(context, dossiers, base, submission)
    if not all(dossier.cause for dossier in dossiers):
        return Judgement((Check(FAILED_BEFORE, None, replies.NOT_REPRODUCED, True),))
    if refuted := refutation_of(context, attempt.patch):
        return Judgement(refuted)
    judgement = judged_on(context, dossiers[0], base, submission, thorough)
    if judgement is None:
        return Judgement((Check(FAILED_BEFORE, False, replies.passes_on(base), True),))
    for other in dossiers[1:]:
        if judgement.accepted or thorough:
            check = fixes_too(other, judged_on(context, other, base, submission))
            judgement = replace(judgement, checks=(*judgement.checks, check))
    return judgement


def keep(session: Session, row: InvestigationRow, attempt: Attempt, actor: str) -> Attempt:
    """Store an attempt. If it becomes the current patch, the outcome and the stage follow."""
    patch = store_attempt(session, row, attempt)
    session.flush()
    if attempt.accepted or attempt.stands:
        _follow(session, row, attempt, actor)
    return replace(attempt, id=patch.id)


def _follow(session: Session, row: InvestigationRow, attempt: Attempt, actor: str) -> None:
    if attempt.accepted and not attempt.is_skip:
        fixed_since = dossier_of(session, row).fixed_since
        proved = Conclusion("already-fixed" if fixed_since else "fix-proposed")
        store_fact(session, row, "conclusion", proved)
    elif row.outcome == "fix-proposed":
        store_fact(session, row, "conclusion", Conclusion("diagnosed", replies.FIX_REPLACED))
    if attempt.accepted and row.stage == Stage.FINISHED:
        move(session, row, Event.PATCH_PROVED, attempt.title, actor)
    refusal = attempt.judgement and attempt.judgement.refusal
    if refusal and not why_unfinished(attempt):
        refute(session, row.id, attempt.patch, attempt.pushed)
    if not attempt.accepted and row.stage == Stage.PROVED:
        move(session, row, Event.PATCH_REFUSED, refusal or "someone else pushed", actor)
