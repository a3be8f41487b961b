"""Close our threads after `stop`, and reopen one after `resume`. Each is done only once.

It is a phase, so that it also finds a pull request that was being opened as the stop came.
"""

import logging
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Stage
from triage.github.client import GitHub
from triage.github.errors import UnavailableError
from triage.github.issues import close_issue, edit_issue
from triage.github.pull_requests import update_pull
from triage.service.runtime.context import ReconcileContext
from triage.store.database import read_session
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.marks import get_mark, set_mark
from triage.store.tables.threads import ThreadRole, ThreadRow

_log = logging.getLogger(__name__)


def _name(number: int) -> str:
    return f"closing:{number}"


def request_thread_update(session: Session, lead: InvestigationRow) -> None:
    """Call it as an investigation is stopped, or started again."""
    set_mark(session, _name(lead.id), {"done": []})


def is_reopening(session: Session, number: int) -> bool:
    """For an investigation that is not stopped."""
    return bool(get_mark(session, _name(number)))


def cancel_thread_update(session: Session, number: int) -> None:
    """After a landing, which must not be taken for a start after the stop."""
    set_mark(session, _name(number), {})


def close_or_reopen(ctx: ReconcileContext) -> None:
    database = ctx.service.database
    with read_session(database) as session:
        if not (wish := get_mark(session, _name(ctx.id))):
            return
        own = select(ThreadRow).filter_by(investigation_id=ctx.id).order_by(ThreadRow.id)
        threads = session.scalars(own).all() if ctx.review_repo else []
        stopped = session.get_one(InvestigationRow, ctx.id).stage == Stage.STOPPED
    if stopped:
        due = [thread for thread in threads if thread.is_open and thread.id not in wish["done"]]
    else:
        # Going upstream again takes a new approval.
        due = [thread for thread in threads if thread.role != ThreadRole.UPSTREAM][-1:]
    for thread in due:
        changed = _set_state(ctx.service.github(), thread, "closed" if stopped else "open")
        with database.begin() as session:
            if changed:
                session.get_one(ThreadRow, thread.id).is_open = not stopped
            if stopped:
                done = get_mark(session, _name(ctx.id)).get("done", [])
                set_mark(session, _name(ctx.id), {"done": [*done, thread.id]})
    if not stopped:
        with database.begin() as session:
            if session.get_one(InvestigationRow, ctx.id).stage != Stage.STOPPED:
                set_mark(session, _name(ctx.id), {})


def _set_state(github: GitHub, thread: ThreadRow, state: Literal["open", "closed"]) -> bool:
    try:
        if thread.role != ThreadRole.TRACKING:
            update_pull(github, thread.repository, thread.number, state=state)
        elif state == "closed":
            close_issue(github, thread.repository, thread.number, completed=False)
        else:
            edit_issue(github, thread.repository, thread.number, state=state)
    except UnavailableError as error:
        _log.warning(str(error), extra={"investigation": thread.investigation_id})
        return False
    return True
