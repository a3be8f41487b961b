"""Store webhook deliveries as they arrive, and handle them in a periodic task."""

import logging
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from triage.base.clock import now
from triage.base.codec import load
from triage.base.errors import InputError, ServiceError
from triage.github.comments import Comment
from triage.github.errors import BadTokenError
from triage.github.webhooks import Hint, parse_delivery
from triage.service.comments.receive import is_on_a_pull, receive_comment
from triage.service.runtime.errors import log_error
from triage.service.runtime.state import Service
from triage.service.runtime.task_errors import TaskErrors
from triage.store.database import read_session
from triage.store.queries.hints import add_hint
from triage.store.queries.task_errors import delete_old_errors
from triage.store.tables.comments import (
    DeliveryRow,
    as_json,
    delete_deliveries,
    has_delivery,
    request_rescan,
    unhandled_deliveries,
)
from triage.store.tables.threads import mark_thread_changed, thread_at, threads_at_commit
from triage.store.wakeups import Wakeup, notify

# GitHub can redeliver for three days.
KEPT_FOR = timedelta(days=7)
_log = logging.getLogger(__name__)


def store_delivery(service: Service, guid: str, event: str, body: bytes) -> None:
    """Store a delivery whose signature has been checked, once. Makes no request."""
    try:
        content = parse_delivery(event, body)
    except InputError as error:
        _log.warning(str(error), extra={"delivery": guid})
        content = None
    row = DeliveryRow(guid=guid, event=event, handled_at=None if content else now())
    row.payload = {type(content).__name__: as_json(content)} if content else None
    with service.database.begin() as session:
        if not has_delivery(session, guid):
            session.add(row)
            notify(session, Wakeup.INBOX)


def handle_deliveries(service: Service) -> None:
    """Handle the stored deliveries in order."""
    with read_session(service.database) as session:
        rows = unhandled_deliveries(session)
    if not rows:
        return
    errors = TaskErrors(service, "deliveries")
    for row in rows:
        if comment := (row.payload or {}).get("Comment"):
            subject = f"{comment['author']['login']} in {comment['repository']}"
            errors.attempt(subject, partial(_handle, service, row))
        else:
            # A hint needs no request, so no rate limit holds it up.
            _handle(service, row)


def _handle(service: Service, row: DeliveryRow) -> None:
    try:
        _apply(service, row.payload or {})
    except (ServiceError, BadTokenError, OperationalError):
        raise
    except Exception as error:
        # Another try would end the same way, and polling finds what this one brought.
        log_error(error, delivery=row.guid)
    with service.database.begin() as session:
        stored = session.get_one(DeliveryRow, row.id)
        stored.handled_at, stored.payload = now(), None


def _apply(service: Service, payload: dict[str, Any]) -> None:
    if "Hint" in payload:
        with service.database.begin() as session:
            _apply_hint(service, session, load(Hint, payload["Hint"]))
        return
    comment = load(Comment, payload["Comment"])
    receive_comment(service, service.github(), comment)
    if not is_on_a_pull(comment):
        with service.database.begin() as session:
            hint_sweep(service, session, comment.repository, comment.number)


def _apply_hint(service: Service, session: Session, hint: Hint) -> None:
    if hint.number and (thread := thread_at(session, hint.repository, hint.number)):
        mark_thread_changed(session, thread)
        if (hint.event, hint.action) == ("issue_comment", "deleted"):
            # It may have been the status comment, which another full reading restores.
            request_rescan(session, thread)
    elif hint.number and not hint.is_pull:
        hint_sweep(service, session, hint.repository, hint.number)
    elif hint.commit:
        for thread in threads_at_commit(session, hint.commit):
            mark_thread_changed(session, thread)


def hint_sweep(service: Service, session: Session, repository: str, number: int) -> None:
    """Tell the next sweep that an issue has changed, unless it is one of our own threads."""
    served = repository.lower() in service.configuration.served
    if served and thread_at(session, repository, number) is None:
        add_hint(session, repository, number)


def prune_deliveries(service: Service) -> None:
    """Delete the deliveries that are too old to be redelivered, and errors as old."""
    with service.database.begin() as session:
        delete_deliveries(session, now() - KEPT_FOR)
        delete_old_errors(session, now() - KEPT_FOR)
