"""Poll GitHub for what a webhook would have delivered.

One conditional request for each repository lists what has changed there. Our own threads are then
read in full, since a pending review appears late and with old times.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from triage.analysis.facts.commands import PREFIX
from triage.base.clock import now
from triage.base.codec import load
from triage.github.client import GitHub
from triage.github.comments import Comment
from triage.github.conversation import comments_since, reviews_containing
from triage.github.errors import GoneError
from triage.github.issues import updated_since
from triage.github.transport import Json
from triage.service.commands.permissions import repository_scopes
from triage.service.comments.deliveries import hint_sweep
from triage.service.comments.markers import own_marker
from triage.service.comments.receive import receive_comment, written_at
from triage.service.runtime.state import Service
from triage.service.runtime.task_errors import TaskErrors, run_all
from triage.service.runtime.thread_state import comments_in
from triage.store.database import read_session
from triage.store.tables.comments import LISTING_DELAY, ThreadScanRow, as_json, unscanned_threads
from triage.store.tables.marks import LAST_POLL, get_mark, set_mark
from triage.store.tables.messages import restore_status
from triage.store.tables.threads import (
    ThreadRow,
    mark_thread_changed,
    repositories_with_threads,
    thread_at,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PollCursor:
    """How far one repository has been polled."""

    # What was written on other people's pull requests before this is not a command.
    listening_since: datetime
    # The latest change that has been read, by GitHub's clock. Polls are free until it moves.
    newest: datetime
    # When the last complete poll began, by our clock.
    polled_at: datetime

    @property
    def since(self) -> datetime:
        return self.newest - LISTING_DELAY

    def is_fresh(self, changed: datetime) -> bool:
        return changed > self.newest or changed + LISTING_DELAY >= self.polled_at


def poll(service: Service) -> None:
    """Receive the new comments of every watched repository. This is a periodic task."""
    github = service.github()
    # Without a token even an unchanged answer counts, against 60 an hour.
    if github.has_token:
        errors = TaskErrors(service, "polling")
        for repository, cursor in _cursors(service).items():
            errors.attempt(repository, partial(_poll, service, github, repository, cursor))


def scan_new_threads(service: Service) -> None:
    """Read the comments that were written in a thread before it was recorded as ours."""
    # Starts the cursors of new repositories, so that the first poll misses nothing.
    _cursors(service)
    with read_session(service.database) as session:
        threads = unscanned_threads(session)
    if threads and (github := service.github()).has_token:
        errors = TaskErrors(service, "new threads")
        for thread in threads:
            subject = f"{thread.repository}#{thread.number}"
            errors.attempt(subject, partial(_scan, service, github, thread))


def _cursors(service: Service) -> dict[str, PollCursor]:
    """Return the cursor of each watched repository. A new repository's starts now."""
    with read_session(service.database) as session:
        watched = {*repositories_with_threads(session), *repository_scopes(service)}
        names = sorted({*watched, *service.configuration.served})
        stored = {name: get_mark(session, f"polled:{name}") for name in names}
    for name in [name for name in stored if not stored[name]]:
        start = now().replace(microsecond=0)
        first = as_json(PollCursor(start, start, start))
        with service.database.begin() as session:
            stored[name] = get_mark(session, f"polled:{name}") or first
            set_mark(session, f"polled:{name}", stored[name])
    return {name: load(PollCursor, value) for name, value in stored.items()}


def _poll(service: Service, github: GitHub, repository: str, cursor: PollCursor) -> None:
    started = now()
    listed = updated_since(github, repository, cursor.since, pulls=True)
    fresh = [item for item in listed if cursor.is_fresh(_updated_at(item))]
    with read_session(service.database) as session:
        threads = {item["number"]: thread_at(session, repository, item["number"]) for item in fresh}
    reads = [
        partial(_rescan, service, github, thread, _updated_at(item), started)
        for item in fresh
        if (thread := threads[item["number"]])
    ]
    others = [item for item in fresh if threads[item["number"]] is None]
    pulls = [item["number"] for item in others if "pull_request" in item]
    if pulls and repository in repository_scopes(service):
        reads.append(partial(_read_others, service, github, repository, pulls, cursor))
    run_all(reads)
    if fresh:
        newest = max(cursor.newest, *map(_updated_at, fresh))
        with service.database.begin() as session:
            for item in others:
                if "pull_request" not in item and _updated_at(item) > cursor.newest:
                    hint_sweep(service, session, repository, item["number"])
            reached = replace(cursor, newest=newest, polled_at=started)
            set_mark(session, f"polled:{repository}", as_json(reached))
    with service.database.begin() as session:
        set_mark(session, LAST_POLL, {})


def _updated_at(item: Json) -> datetime:
    return datetime.fromisoformat(item["updated_at"])


def _rescan(
    service: Service, github: GitHub, thread: ThreadRow, changed: datetime, started: datetime
) -> None:
    _scan(service, github, thread)
    with service.database.begin() as session:
        scan = session.get(ThreadScanRow, thread.id)
        # A second change within the same second leaves no trace, so the last scan marks it too.
        if scan is None or scan.changed_at != changed or changed + LISTING_DELAY < started:
            mark_thread_changed(session, session.get_one(ThreadRow, thread.id))
        if scan:
            scan.changed_at = changed


def _scan(service: Service, github: GitHub, thread: ThreadRow) -> None:
    try:
        comments = comments_in(github, thread)
    except GoneError as error:
        _log.warning(str(error), extra={"investigation": thread.investigation_id})
        comments = None
    _receive_all(service, github, comments or ())
    with service.database.begin() as session:
        if session.get(ThreadScanRow, thread.id) is None:
            session.add(ThreadScanRow(thread_id=thread.id))
        if comments is not None:
            present = {comment.id for comment in comments if comment.kind == "conversation"}
            restore_status(session, thread.repository, thread.number, present)


def _read_others(
    service: Service, github: GitHub, repository: str, pulls: list[int], cursor: PollCursor
) -> None:
    """Receive the comments on pull requests that are not ours."""
    comments = [c for c in comments_since(github, repository, cursor.since) if c.number in pulls]
    # Reviews have no list for a whole repository.
    comments += [
        each for pull in pulls for each in reviews_containing(github, repository, pull, PREFIX)
    ]
    _receive_all(service, github, (c for c in comments if c.created >= cursor.listening_since))


def _receive_all(service: Service, github: GitHub, comments: Iterable[Comment]) -> None:
    markers = {comment: own_marker(github, comment) for comment in comments}
    answered = set(markers.values())
    others = sorted((c for c in markers if not markers[c]), key=lambda c: (written_at(c), c.id))
    run_all(partial(receive_comment, service, github, comment, answered) for comment in others)
