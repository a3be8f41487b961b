"""Show an investigation's result in the review repository: as a draft, or else as an issue."""

import threading

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.codec import digest
from triage.conversation.closing import is_reopening
from triage.github.publish import PullRequestClosedError
from triage.github.pull_requests import update_pull
from triage.github.remotes import BranchMovedError
from triage.investigation.publishing import draft_of, publish_fix
from triage.investigation.stages import IN_A_ROUND, Stage
from triage.reports.pull_request import body_during_a_round, body_of, title_of
from triage.review.pushes import adopt_push, is_foreign
from triage.review.tracking import close_tracking_issues, track
from triage.review.turns import SETTLED
from triage.service.core import Waiting
from triage.service.work import Work
from triage.store.agenda import AgendaRow, is_paused, wake
from triage.store.database import reading
from triage.store.iterations import iterations_of
from triage.store.landings import draft_closers
from triage.store.marks import mark, set_mark
from triage.store.reading import Standing
from triage.store.tables import InvestigationRow, PatchRow, PullRequestRow
from triage.store.threads import Role, ThreadRow, record_thread, thread_of

ROOM = "room among the open drafts"
# A draft that closes wakes the next one; this is for a limit that was raised.
ROOM_SECONDS = 900
# Otherwise each reconciler could take the last free place.
_OPENING = threading.Lock()


def present(work: Work) -> None:
    row = work.row()
    if not work.review_repo or row.purpose != "investigate" or row.stage not in SETTLED:
        return
    draft, thread = _published(work)
    if thread and not thread.is_open:
        if not _is_left_behind(work, row, draft):
            return
        draft = thread = None
    try:
        if draft and thread:
            _update(work, draft, thread)
        elif row.stage == Stage.FINISHED:
            track(work)
        elif _has_room(work):
            with _OPENING:
                if _has_room(work):
                    _publish(work, work.standing(), None, anew=_published(work)[0] is not None)
    except PullRequestClosedError as closed:
        with work.service.database.begin() as session:
            place = (work.review_repo, closed.number, closed.url)
            row = session.get_one(InvestigationRow, work.id)
            thread = record_thread(session, row, Role.DRAFT, *place)
            # Where we knew it as open, `follow` has yet to see who closed it, and to act on that.
            thread.has_news, thread.is_open = True, draft is not None
    else:
        close_tracking_issues(work)


def _is_left_behind(work: Work, row: InvestigationRow, draft: PullRequestRow | None) -> bool:
    """A closed draft of an earlier round, which nothing is about to open again."""
    if draft is None or row.stage not in (Stage.PROVED, Stage.FINISHED):
        return False
    with reading(work.service.database) as session:
        earlier = session.get_one(PatchRow, draft.patch_id)
        if (earlier.investigation_id, earlier.round) == (row.id, row.round):
            return False
        return not is_reopening(session, row.id) and (
            row.stage == Stage.FINISHED or not draft_closers(session, row.id)
        )


def _published(work: Work) -> tuple[PullRequestRow | None, ThreadRow | None]:
    with reading(work.service.database) as session:
        draft = draft_of(session, work.id, work.review_repo or "")
        return draft, thread_of(session, work.id, Role.DRAFT)


def _update(work: Work, draft: PullRequestRow, thread: ThreadRow) -> None:
    if thread.head != draft.commit:
        adopt_push(work, draft)
        draft = _published(work)[0] or draft
    standing = work.standing()
    fix = standing.fix
    if fix and (fix.id != draft.patch_id or standing.stage == Stage.PROVED):
        # Only a patch that was made from someone's commit may go on top of it.
        onto = draft.commit if fix.iteration or not is_foreign(work, draft) else standing.base
        try:
            _publish(work, standing, onto)
        except BranchMovedError:
            if not adopt_push(work, draft, again=True):
                raise
            _rewrite(work, work.standing(), thread)
    else:
        _rewrite(work, standing, thread)


def _text_mark(work: Work) -> str:
    return f"review:text:{work.id}"


def _text_of(standing: Standing) -> dict[str, str]:
    return {
        "patch": digest(standing.current),
        "text": digest(title_of(standing), body_of(standing)),
    }


def _publish(work: Work, standing: Standing, onto: str | None, anew: bool = False) -> None:
    service, source = work.service, work.source.repository
    assert work.review_repo is not None
    work.check_active()
    publish_fix(
        *(service.database, source, service.settings, standing, work.review_repo, "triage"),
        onto=onto,
        anew=anew,
        before_push=work.check_active,
    )
    with service.database.begin() as session:
        set_mark(session, _text_mark(work), _text_of(standing))


def _rewrite(work: Work, standing: Standing, thread: ThreadRow) -> None:
    with reading(work.service.database) as session:
        shown = mark(session, _text_mark(work))
        under_way = any(not each.finished_at for each in iterations_of(session, work.id))
    # Each of an iteration's jobs changes the count of runs, which can wait until it ends.
    if under_way and shown.get("patch") == digest(standing.current):
        return
    if shown != (wanted := _text_of(standing)):
        text = {"title": title_of(standing), "body": body_of(standing)}
        _write(work, thread, wanted, **text)


def _write(
    work: Work, thread: ThreadRow, shown: dict[str, str], body: str, title: str | None = None
) -> None:
    update_pull(work.service.github(), thread.repository, thread.number, title=title, body=body)
    with work.service.database.begin() as session:
        set_mark(session, _text_mark(work), shown)


def disown_pushes(work: Work) -> None:
    """While a new round runs, a push cannot be judged, but the old proof must not cover it."""
    if not work.review_repo or work.row().stage not in IN_A_ROUND:
        return
    draft, thread = _published(work)
    if draft and thread and thread.is_open and thread.head and thread.head != draft.commit:
        with reading(work.service.database) as session:
            shown = mark(session, _text_mark(work))
        if shown.get("head") != thread.head:
            _write(work, thread, {"head": thread.head}, body_during_a_round(thread.head))


def _room(session: Session, work: Work) -> int:
    ours = {"role": Role.DRAFT, "is_open": True, "repository": (work.review_repo or "").lower()}
    # A draft whose change has landed may stay open, but nobody has to review it.
    drafts = select(func.count(ThreadRow.id)).filter_by(**ours).join(InvestigationRow)
    taken = session.scalar(drafts.where(InvestigationRow.stage != Stage.LANDED)) or 0
    return work.section.review.open_pull_requests - taken


def _has_room(work: Work) -> bool:
    with reading(work.service.database) as session:
        return _room(session, work) > 0


def share_room(work: Work) -> None:
    """Wait where it shows for a free place, or offer the one that our draft has left."""
    if not work.review_repo:
        return
    row, thread = work.row(), _published(work)[1]
    with reading(work.service.database) as session:
        room, paused = _room(session, work), is_paused(session, work.id)
    if thread is None:
        if (row.stage, row.purpose) == (Stage.PROVED, "investigate") and room <= 0 and not paused:
            raise Waiting(ROOM, ROOM_SECONDS)
    elif room > 0 and (not thread.is_open or row.stage == Stage.LANDED):
        with work.service.database.begin() as session:
            waiting = select(AgendaRow.investigation_id).filter_by(waiting=ROOM)
            for number in session.scalars(waiting).all():
                wake(session, number)
