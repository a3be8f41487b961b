"""A person who closes one of our threads stops the work, and one who reopens it revives it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Event, Stage
from triage.service.runtime.controls import stop_investigation
from triage.service.runtime.requests import request_new_round
from triage.store.queries.transitions import change_stage
from triage.store.tables.agenda import wake
from triage.store.tables.investigations import InvestigationRow, TransitionRow
from triage.store.tables.threads import ThreadRole, ThreadRow, threads_of

_NAMES: dict[str, str] = {
    ThreadRole.DRAFT: "the draft",
    ThreadRole.UPSTREAM: "the upstream pull request",
    ThreadRole.TRACKING: "the tracking issue",
}
_BACK_TO: dict[str | None, Event] = {
    Stage.IN_REVIEW: Event.REOPENED,
    Stage.UPSTREAM: Event.REOPENED,
    Stage.FINISHED: Event.CONCLUDED,
}


def on_closed(session: Session, thread: ThreadRow, actor: str) -> None:
    row = session.get_one(InvestigationRow, thread.investigation_id)
    if row.stage not in (Stage.STOPPED, Stage.LANDED) and _speaks_for_it(session, thread):
        reason = f"{_NAMES[thread.role]} was closed"
        reason += " without landing" * (thread.role == ThreadRole.UPSTREAM)
        stop_investigation(session, row, reason, actor)


def on_reopened(session: Session, thread: ThreadRow, actor: str) -> None:
    row = session.get_one(InvestigationRow, thread.investigation_id)
    if row.stage != Stage.STOPPED or not _speaks_for_it(session, thread):
        return
    drafts = [one for one in threads_of(session, row.id) if one.role == ThreadRole.DRAFT]
    if thread.role == ThreadRole.UPSTREAM and not any(draft.is_open for draft in drafts):
        return
    stops = select(TransitionRow.old_stage).filter_by(investigation_id=row.id, event=Event.STOPPED)
    stops = stops.where(TransitionRow.old_stage != Stage.STOPPED)
    before = session.scalars(stops.order_by(TransitionRow.id.desc())).first()
    reason = f"{_NAMES[thread.role]} was reopened"
    if event := _BACK_TO.get(before):
        change_stage(session, row, event, reason, actor)
        wake(session, row.id)
    else:
        request_new_round(session, row, reason, actor)


def _speaks_for_it(session: Session, thread: ThreadRow) -> bool:
    """Not one that a later thread has replaced, nor a tracking issue beside an open draft."""
    others = [one for one in threads_of(session, thread.investigation_id) if one.id != thread.id]
    if thread.role == ThreadRole.TRACKING and any(
        o.role == ThreadRole.DRAFT and o.is_open for o in others
    ):
        return False
    return thread.role in _NAMES and not any(
        other.role == thread.role and other.id > thread.id for other in others
    )
