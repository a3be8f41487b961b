"""Read our threads on GitHub, close them after `stop`, and reopen one after `resume`."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Stage
from triage.github.client import GitHub
from triage.github.comments import Comment
from triage.github.conversation import comments_on_issue, comments_on_pull
from triage.github.errors import GoneError, UnavailableError
from triage.github.history import branch_tip
from triage.github.issues import close_issue, edit_issue
from triage.github.pull_requests import PullState, read_pull, update_pull
from triage.service.runtime.context import ReconcileContext
from triage.store.database import read_session
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.marks import get_mark, set_mark
from triage.store.tables.threads import ThreadRole, ThreadRow, threads_of

_log = logging.getLogger(__name__)


def _mark(number: int) -> str:
    return f"closing:{number}"


def request_thread_update(session: Session, lead: InvestigationRow) -> None:
    """Have `close_or_reopen` act on an investigation that was just stopped or restarted."""
    set_mark(session, _mark(lead.id), {"done": []})


def is_reopening(session: Session, number: int) -> bool:
    """Whether an investigation that is not stopped still has a thread to reopen."""
    return bool(get_mark(session, _mark(number)))


def cancel_thread_update(session: Session, number: int) -> None:
    """Drop the request after a landing, which must not be taken for a restart."""
    set_mark(session, _mark(number), {})


def close_or_reopen(ctx: ReconcileContext) -> None:
    """Close a stopped investigation's threads, or reopen a restarted one's. Each is done once.

    This is a phase, so that it also finds a pull request that was being opened as the stop came.
    """
    database = ctx.service.database
    with read_session(database) as session:
        if not (pending := get_mark(session, _mark(ctx.id))):
            return
        threads = threads_of(session, ctx.id) if ctx.review_repo else []
        stopped = session.get_one(InvestigationRow, ctx.id).stage == Stage.STOPPED
    if stopped:
        due = [thread for thread in threads if thread.is_open and thread.id not in pending["done"]]
    else:
        # Going upstream again takes a new approval.
        due = [thread for thread in threads if thread.role != ThreadRole.UPSTREAM][-1:]
    for thread in due:
        changed = set_thread_state(ctx.service.github(), thread, "closed" if stopped else "open")
        with database.begin() as session:
            if changed:
                session.get_one(ThreadRow, thread.id).is_open = not stopped
            if stopped:
                done = get_mark(session, _mark(ctx.id)).get("done", [])
                set_mark(session, _mark(ctx.id), {"done": [*done, thread.id]})
    if not stopped:
        with database.begin() as session:
            if session.get_one(InvestigationRow, ctx.id).stage != Stage.STOPPED:
                set_mark(session, _mark(ctx.id), {})


def set_thread_state(github: GitHub, thread: ThreadRow, state: Literal["open", "closed"]) -> bool:
    """Open or close a thread on GitHub, and return whether GitHub allowed it."""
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


def comments_in(github: GitHub, thread: ThreadRow) -> list[Comment]:
    """Read all comments of one of our threads from GitHub."""
    read = comments_on_issue if thread.role == ThreadRole.TRACKING else comments_on_pull
    return read(github, thread.repository, thread.number)


def read_current_pull(github: GitHub, thread: ThreadRow) -> PullState:
    """Read a pull request with its branch's real tip. After a push, GitHub's `head` lags."""
    pull = read_pull(github, thread.repository, thread.number)
    if pull.state == "open" and pull.head_repository:
        with suppress(GoneError):
            tip = branch_tip(github, pull.head_repository, pull.head_ref)
            return replace(pull, head_sha=tip)
    return pull
