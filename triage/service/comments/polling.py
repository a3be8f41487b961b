"""Ask GitHub for what a webhook would have brought.

One conditional request for each repository lists what has changed there. Our own threads are then
read in full, since a pending review appears late and with old times.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from sqlalchemy import select

from triage.analysis.facts.commands import PREFIX
from triage.base.codec import load
from triage.github.client import GitHub, Json
from triage.github.comments import Comment
from triage.github.conversation import (
    comments_on_issue,
    comments_on_pull,
    comments_since,
    reviews_containing,
)
from triage.github.errors import GoneError
from triage.github.issues import updated_since
from triage.service.commands.permissions import repository_scopes, watched
from triage.service.comments.deliveries import hint_sweep
from triage.service.comments.markers import own_marker
from triage.service.comments.receive import receive_comment, written_at
from triage.service.runtime.state import Service
from triage.service.runtime.task_errors import TaskErrors, do_all
from triage.store.columns import now
from triage.store.database import read_session
from triage.store.tables.comments import LISTING_DELAY, ThreadScanRow, as_json
from triage.store.tables.marks import LAST_POLL, get_mark, set_mark
from triage.store.tables.messages import restore_status
from triage.store.tables.threads import ThreadRole, ThreadRow, mark_thread_changed, thread_at

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PollCursor:
    # What was written on other people's pull requests before this is not a command.
    listening_since: datetime
    # The latest change that has been read, by GitHub's clock. While it stays put, asking is free.
    newest: datetime
    # When the last complete poll began, by ours.
    polled_at: datetime

    @property
    def since(self) -> datetime:
        return self.newest - LISTING_DELAY

    def is_fresh(self, changed: datetime) -> bool:
        return changed > self.newest or changed + LISTING_DELAY >= self.polled_at


def poll(service: Service) -> None:
    github = service.github()
    # Without a token even an unchanged answer counts, against 60 an hour.
    if github.has_token:
        troubles = TaskErrors(service, "polling")
        for repository, progress in _progress(service).items():
            troubles.attempt(repository, partial(_poll, service, github, repository, progress))


def scan_new_threads(service: Service) -> None:
    """Read what was said in a thread before it was recorded as ours."""
    _progress(service)
    with read_session(service.database) as session:
        unread = select(ThreadRow).outerjoin(ThreadScanRow).where(ThreadScanRow.thread_id.is_(None))
        threads = session.scalars(unread.order_by(ThreadRow.id.desc())).all()
    if threads and (github := service.github()).has_token:
        troubles = TaskErrors(service, "new threads")
        for thread in threads:
            subject = f"{thread.repository}#{thread.number}"
            troubles.attempt(subject, partial(_visit, service, github, thread))


def _progress(service: Service) -> dict[str, PollCursor]:
    with read_session(service.database) as session:
        stored = {name: get_mark(session, f"polled:{name}") for name in watched(service, session)}
    for name in [name for name in stored if not stored[name]]:
        start = now().replace(microsecond=0)
        with service.database.begin() as session:
            stored[name] = get_mark(session, f"polled:{name}") or as_json(
                PollCursor(start, start, start)
            )
            set_mark(session, f"polled:{name}", stored[name])
    return {name: load(PollCursor, value) for name, value in stored.items()}


def _poll(service: Service, github: GitHub, repository: str, progress: PollCursor) -> None:
    started = now()
    listed = updated_since(github, repository, progress.since, pulls=True)
    fresh = [item for item in listed if progress.is_fresh(_changed(item))]
    with read_session(service.database) as session:
        threads = {item["number"]: thread_at(session, repository, item["number"]) for item in fresh}
    reads = [
        partial(_revisit, service, github, thread, _changed(item), started)
        for item in fresh
        if (thread := threads[item["number"]])
    ]
    others = [item for item in fresh if threads[item["number"]] is None]
    pulls = [item["number"] for item in others if "pull_request" in item]
    if pulls and repository in repository_scopes(service):
        reads.append(partial(_read_others, service, github, repository, pulls, progress))
    do_all(reads)
    if fresh:
        newest = max(progress.newest, *map(_changed, fresh))
        with service.database.begin() as session:
            for item in others:
                if "pull_request" not in item and _changed(item) > progress.newest:
                    hint_sweep(service, session, repository, item["number"])
            reached = replace(progress, newest=newest, polled_at=started)
            set_mark(session, f"polled:{repository}", as_json(reached))
    with service.database.begin() as session:
        set_mark(session, LAST_POLL, {})


def _changed(item: Json) -> datetime:
    return datetime.fromisoformat(item["updated_at"])


def _revisit(
    service: Service, github: GitHub, thread: ThreadRow, changed: datetime, started: datetime
) -> None:
    _visit(service, github, thread)
    with service.database.begin() as session:
        visit = session.get(ThreadScanRow, thread.id)
        # A second change within the same second leaves no trace, so the last reading nudges too.
        if visit is None or visit.changed_at != changed or changed + LISTING_DELAY < started:
            mark_thread_changed(session, session.get_one(ThreadRow, thread.id))
        if visit:
            visit.changed_at = changed


def _visit(service: Service, github: GitHub, thread: ThreadRow) -> None:
    read = comments_on_issue if thread.role == ThreadRole.TRACKING else comments_on_pull
    try:
        comments = read(github, thread.repository, thread.number)
    except GoneError as error:
        _log.warning(str(error), extra={"investigation": thread.investigation_id})
        comments = None
    _hear_all(service, github, comments or ())
    with service.database.begin() as session:
        if session.get(ThreadScanRow, thread.id) is None:
            session.add(ThreadScanRow(thread_id=thread.id))
        if comments is not None:
            present = {comment.id for comment in comments if comment.kind == "conversation"}
            restore_status(session, thread.repository, thread.number, present)


def _read_others(
    service: Service, github: GitHub, repository: str, pulls: list[int], progress: PollCursor
) -> None:
    said = [c for c in comments_since(github, repository, progress.since) if c.number in pulls]
    # Reviews have no list for a whole repository.
    said += [
        each for pull in pulls for each in reviews_containing(github, repository, pull, PREFIX)
    ]
    _hear_all(service, github, (c for c in said if c.created >= progress.listening_since))


def _hear_all(service: Service, github: GitHub, comments: Iterable[Comment]) -> None:
    markers = {comment: own_marker(github, comment) for comment in comments}
    answered = set(markers.values())
    others = sorted((c for c in markers if not markers[c]), key=lambda c: (written_at(c), c.id))
    do_all(partial(receive_comment, service, github, comment, answered) for comment in others)
