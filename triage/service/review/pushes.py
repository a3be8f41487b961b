"""Someone else's push becomes the patch under review, and has no proof until the gate gives one."""

from dataclasses import replace

from triage.analysis.facts.results import PatchAttempt
from triage.base.codec import load
from triage.github.publish import read_branch
from triage.reports import replies
from triage.reports.markdown import markdown
from triage.reports.patch_review import unfinished, why_unfinished
from triage.service.review.iterations import REVIEWABLE, ActiveIteration, finish_iteration
from triage.service.review.patch_gate import (
    CUT_SHORT,
    judge_for_group,
    require_sandbox,
    store_patch,
    why_cut_short,
)
from triage.service.review.rewording import revision
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.state import Waiting
from triage.store.database import read_session
from triage.store.tables.investigations import InvestigationRow, PatchRow, PullRequestRow
from triage.store.tables.iterations import IterationRow, add_iteration
from triage.store.tables.messages import queue_message
from triage.store.tables.threads import ThreadRole, thread_of


def is_foreign(ctx: ReconcileContext, draft: PullRequestRow) -> bool:
    with read_session(ctx.service.database) as session:
        return bool(load(PatchAttempt, session.get_one(PatchRow, draft.patch_id).attempt).pushed)


def adopt_push(ctx: ReconcileContext, draft: PullRequestRow, *, again: bool = False) -> bool:
    """Look at the branch itself. `again` also takes a commit that an earlier round took."""
    service, investigation = ctx.service, ctx.investigation()
    source = service.source_for(ctx.request(), 0)
    mains = (source.main, investigation.base)
    tip = read_branch(service.settings, source.repository, draft.repository, draft.branch, mains)
    current, round_ = investigation.current, ctx.row().round
    if tip is None:
        return False
    # Our own push may have gone through just before a crash.
    unrecorded = tip.ours and current and current.accepted and current.id != draft.patch_id
    if unrecorded or (tip.sha == draft.commit and not again):
        with service.database.begin() as session:
            if thread := thread_of(session, ctx.id, ThreadRole.DRAFT):
                thread.head = tip.sha
        return False
    attempt = revision(ctx.scratch, investigation, tip.patch, tip.committer, tip.base)
    attempt = replace(attempt, words=tip.messages)
    if current and current.patch == tip.patch:
        attempt = replace(attempt, title=current.title, summary=current.summary)
        attempt = replace(attempt, waivers=current.waivers)
    with service.database.begin() as session:
        row, thread = (
            session.get_one(InvestigationRow, ctx.id),
            thread_of(session, ctx.id, ThreadRole.DRAFT),
        )
        if thread is None or row.stage not in REVIEWABLE or row.round != round_:
            raise Waiting(None, 0)
        iteration = add_iteration(session, row.id, "push", tip.committer, "\n".join(tip.messages))
        attempt = replace(attempt, iteration=iteration.number, pushed=tip.sha, stands=True)
        iteration.patch_id = store_patch(session, row, attempt, tip.committer).id
        iteration.commit_before, iteration.commit_after = draft.commit, tip.sha
        stored = session.get_one(PullRequestRow, draft.id)
        stored.commit, stored.patch_id = tip.sha, iteration.patch_id or 0
        thread.head = tip.sha
    return True


def judge_push(ctx: ReconcileContext, iteration: IterationRow) -> None:
    turn, investigation = ActiveIteration.of(ctx, iteration), ctx.investigation()
    attempt = investigation.current
    if attempt is None or attempt.id != iteration.patch_id:
        with ctx.service.database.begin() as session:
            turn.row(session).verdict = "overtaken"
            finish_iteration(session, turn.row(session), markdown(replies.PUSH_OVERTAKEN))
        return
    ctx.check_active()
    try:
        context = turn.context()
        require_sandbox(context)
        judgement = judge_for_group(context, investigation, attempt)
    except CUT_SHORT as error:
        judgement = unfinished(why_cut_short(error, "push"))
    with turn.storing() as (session, row):
        attempt = store_patch(session, row, attempt.judged(judgement), turn.actor)
        refused = "not judged" if why_unfinished(attempt) else "refused"
        turn.row(session).verdict = "accepted" if attempt.accepted else refused
        turn.finish(session, reply := replies.push_judged(attempt))
        # Only a refusal needs someone to act, and so a comment of its own.
        if not attempt.accepted and (thread := thread_of(session, row.id, ThreadRole.DRAFT)):
            queue_message(
                session, f"push:{turn.id}", thread.repository, thread.number, markdown(reply)
            )
