"""Stop an investigation when a person closes its thread, and revive it when they reopen it."""

from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Event, Stage
from triage.service.runtime.controls import stop_investigation
from triage.service.runtime.requests import request_new_round
from triage.store.queries.review import stage_before_stop
from triage.store.queries.transitions import change_stage
from triage.store.tables.agenda import wake
from triage.store.tables.investigations import InvestigationRow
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
    if row.stage not in (Stage.STOPPED, Stage.LANDED) and _is_current(session, thread):
        reason = f"{_NAMES[thread.role]} was closed"
        reason += " without landing" * (thread.role == ThreadRole.UPSTREAM)
        stop_investigation(session, row, reason, actor)


def on_reopened(session: Session, thread: ThreadRow, actor: str) -> None:
    """Return a stopped investigation to its earlier stage, or start a new round."""
    row = session.get_one(InvestigationRow, thread.investigation_id)
    if row.stage != Stage.STOPPED or not _is_current(session, thread):
        return
    drafts = [one for one in threads_of(session, row.id) if one.role == ThreadRole.DRAFT]
    if thread.role == ThreadRole.UPSTREAM and not any(draft.is_open for draft in drafts):
        return
    reason = f"{_NAMES[thread.role]} was reopened"
    if event := _BACK_TO.get(stage_before_stop(session, row.id)):
        change_stage(session, row, event, reason, actor)
        wake(session, row.id)
    else:
        request_new_round(session, row, reason, actor)


def _is_current(session: Session, thread: ThreadRow) -> bool:
    """Whether no later thread has replaced it, and it is no tracking issue beside an open draft."""
    others = [one for one in threads_of(session, thread.investigation_id) if one.id != thread.id]
    has_draft = any(other.role == ThreadRole.DRAFT and other.is_open for other in others)
    replaced = any(other.role == thread.role and other.id > thread.id for other in others)
    return not (replaced or (thread.role == ThreadRole.TRACKING and has_draft))
