"""The issue that holds the report of an investigation that has no pull request."""

import logging

from triage.codec import digest
from triage.github.issues import close_issue, edit_issue, open_issue
from triage.reports.pull_request import superseded_by, tracking_body_of, tracking_title_of
from triage.service.work import Work
from triage.store.database import reading
from triage.store.iterations import iterations_of
from triage.store.marks import mark, set_mark
from triage.store.messages import say
from triage.store.tables import InvestigationRow
from triage.store.threads import Role, ThreadRow, record_thread, thread_of, threads_of

_log = logging.getLogger(__name__)


def tracking_mark(number: int) -> str:
    return f"review:tracking:{number}"


def _superseded_mark(thread: ThreadRow) -> str:
    return f"review:superseded:{thread.id}"


def track(work: Work) -> None:
    database, repository, row = work.service.database, work.review_repo, work.row()
    assert repository is not None
    with reading(database) as session:
        thread = thread_of(session, work.id, Role.TRACKING)
        shown = mark(session, tracking_mark(work.id))
        under_way = any(not each.finished_at for each in iterations_of(session, work.id))
        closed = thread if thread and not thread.is_open else None
        # Only what we closed for a draft is opened again: a person's close stands.
        stays_closed = closed and not mark(session, _superseded_mark(closed))
    # One that needs hardware has not ended: it waits for a runner.
    waits = row.outcome == "needs-hardware" and (closed or not thread)
    if under_way or stays_closed or waits:
        return
    standing, marker = work.standing(), f"<!-- triage:report:{row.identity} -->"
    title, body = tracking_title_of(standing), f"{tracking_body_of(standing)}\n{marker}\n"
    if shown.get("text") == (text := digest(title, body)) and not closed:
        return
    work.check_active()
    github, opened = work.service.github(), None
    if thread:
        place = (thread.repository, thread.number)
        edit_issue(github, *place, title=title, body=body, state="open" if closed else None)
    elif github.repository(repository)["has_issues"]:
        opened = open_issue(github, repository, title, body, marker=marker)
    with database.begin() as session:
        set_mark(session, tracking_mark(work.id), {"text": text, "off": not (thread or opened)})
        if closed:
            session.get_one(ThreadRow, closed.id).is_open = True
            set_mark(session, _superseded_mark(closed), {})
        elif opened:
            row = session.get_one(InvestigationRow, work.id)
            record_thread(
                session, row, Role.TRACKING, repository, opened["number"], opened["html_url"]
            )
        elif thread is None and not mark(session, warned := f"review:no-issues:{repository}"):
            set_mark(session, warned, {"logged": True})
            _log.warning(f"{repository} has issues turned off; turn them on for tracking issues")


def close_tracking_issues(work: Work) -> None:
    """Once there is a draft. A group may have several, one from each test."""
    with reading(work.service.database) as session:
        draft, threads = thread_of(session, work.id, Role.DRAFT), threads_of(session, work.id)
    for thread in threads:
        name = _superseded_mark(thread)
        if not (draft and draft.is_open) or thread.role != Role.TRACKING or not thread.is_open:
            continue
        with reading(work.service.database) as session:
            # Then a person has opened it again.
            if mark(session, name):
                continue
        close_issue(work.service.github(), thread.repository, thread.number)
        with work.service.database.begin() as session:
            say(session, name, thread.repository, thread.number, superseded_by(draft.url))
            set_mark(session, name, {"by": draft.url})
            session.get_one(ThreadRow, thread.id).is_open = False
