"""Someone else's push becomes the patch under review, and has no proof until the gate gives one."""

from dataclasses import replace

from triage.codec import load
from triage.github.publish import read_branch
from triage.investigation.dossier import Attempt
from triage.reports import replies
from triage.reports.markdown import markdown
from triage.reports.reviews import unfinished, why_unfinished
from triage.review.judging import CUT_SHORT, check_safe, keep, verdict_on, why_cut_short
from triage.review.rewording import revision
from triage.review.turns import SETTLED, Turn, close
from triage.service.core import Waiting
from triage.service.work import Work
from triage.store.database import reading
from triage.store.iterations import IterationRow, add_iteration
from triage.store.messages import say
from triage.store.tables import InvestigationRow, PatchRow, PullRequestRow
from triage.store.threads import Role, thread_of


def is_foreign(work: Work, draft: PullRequestRow) -> bool:
    with reading(work.service.database) as session:
        return bool(load(Attempt, session.get_one(PatchRow, draft.patch_id).attempt).pushed)


def adopt_push(work: Work, draft: PullRequestRow, *, again: bool = False) -> bool:
    """Look at the branch itself. `again` also takes a commit that an earlier round took."""
    service, standing = work.service, work.standing()
    source = service.source_for(work.request(), 0)
    mains = (source.main, standing.base)
    tip = read_branch(service.settings, source.repository, draft.repository, draft.branch, mains)
    current, round_ = standing.current, work.row().round
    if tip is None:
        return False
    # Our own push may have gone through just before a crash.
    unrecorded = tip.ours and current and current.accepted and current.id != draft.patch_id
    if unrecorded or (tip.sha == draft.commit and not again):
        with service.database.begin() as session:
            if thread := thread_of(session, work.id, Role.DRAFT):
                thread.head = tip.sha
        return False
    attempt = revision(work.drafts, standing, tip.patch, tip.committer, tip.base)
    attempt = replace(attempt, words=tip.messages)
    if current and current.patch == tip.patch:
        attempt = replace(attempt, title=current.title, summary=current.summary)
        attempt = replace(attempt, waivers=current.waivers)
    with service.database.begin() as session:
        row, thread = (
            session.get_one(InvestigationRow, work.id),
            thread_of(session, work.id, Role.DRAFT),
        )
        if thread is None or row.stage not in SETTLED or row.round != round_:
            raise Waiting(None, 0)
        iteration = add_iteration(session, row.id, "push", tip.committer, "\n".join(tip.messages))
        attempt = replace(attempt, iteration=iteration.number, pushed=tip.sha, stands=True)
        iteration.patch_id = keep(session, row, attempt, tip.committer).id
        iteration.commit_before, iteration.commit_after = draft.commit, tip.sha
        stored = session.get_one(PullRequestRow, draft.id)
        stored.commit, stored.patch_id = tip.sha, iteration.patch_id or 0
        thread.head = tip.sha
    return True


def judge_push(work: Work, iteration: IterationRow) -> None:
    turn, standing = Turn.of(work, iteration), work.standing()
    attempt = standing.current
    if attempt is None or attempt.id != iteration.patch_id:
        with work.service.database.begin() as session:
            turn.row(session).verdict = "overtaken"
            close(session, turn.row(session), markdown(replies.PUSH_OVERTAKEN))
        return
    work.check_active()
    try:
        context = turn.context()
        check_safe(context)
        judgement = verdict_on(context, standing, attempt)
    except CUT_SHORT as error:
        judgement = unfinished(why_cut_short(error, "push"))
    with turn.storing() as (session, row):
        attempt = keep(session, row, attempt.judged(judgement), turn.actor)
        refused = "not judged" if why_unfinished(attempt) else "refused"
        turn.row(session).verdict = "accepted" if attempt.accepted else refused
        turn.finish(session, reply := replies.push_judged(attempt))
        # Only a refusal needs someone to act, and so a comment of its own.
        if not attempt.accepted and (thread := thread_of(session, row.id, Role.DRAFT)):
            say(session, f"push:{turn.id}", thread.repository, thread.number, markdown(reply))
