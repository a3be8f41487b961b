"""Webhook deliveries: stored as they come, and handled by a chore."""

import logging
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from triage.base.codec import load
from triage.base.errors import InputError, ServiceError
from triage.github.comments import Comment
from triage.github.errors import BadTokenError
from triage.github.webhooks import Hint, parse_delivery
from triage.service.comments.receive import is_on_a_pull, receive_comment
from triage.service.runtime.errors import log_error
from triage.service.runtime.state import Service
from triage.service.runtime.task_errors import TaskErrors, forget_troubles
from triage.store.columns import now
from triage.store.database import read_session
from triage.store.queries.hints import add_hint
from triage.store.tables.comments import DeliveryRow, ThreadScanRow, as_json
from triage.store.tables.threads import ThreadRow, mark_thread_changed, thread_at
from triage.store.wakeups import Wakeup, notify

# GitHub can redeliver for three days.
KEPT_FOR = timedelta(days=7)
_log = logging.getLogger(__name__)


def store_delivery(service: Service, guid: str, event: str, body: bytes) -> None:
    """A delivery whose signature is good. Makes no request."""
    try:
        news = parse_delivery(event, body)
    except InputError as error:
        _log.warning(str(error), extra={"delivery": guid})
        news = None
    row = DeliveryRow(guid=guid, event=event, handled_at=None if news else now())
    row.payload = {type(news).__name__: as_json(news)} if news else None
    with service.database.begin() as session:
        if not session.scalar(select(DeliveryRow.id).filter_by(guid=guid)):
            session.add(row)
            notify(session, Wakeup.INBOX)


def handle_deliveries(service: Service) -> None:
    with read_session(service.database) as session:
        waiting = select(DeliveryRow).filter_by(handled_at=None).order_by(DeliveryRow.id)
        rows = session.scalars(waiting).all()
    if not rows:
        return
    troubles = TaskErrors(service, "deliveries")
    for row in rows:
        if comment := (row.payload or {}).get("Comment"):
            subject = f"{comment['author']['login']} in {comment['repository']}"
            troubles.attempt(subject, partial(_handle, service, row))
        else:
            # A hint needs no request, so no rate limit holds it up.
            _handle(service, row)


def _handle(service: Service, row: DeliveryRow) -> None:
    try:
        _take(service, row.payload or {})
    except (ServiceError, BadTokenError, OperationalError):
        raise
    except Exception as error:
        # Another try would end the same way, and polling finds what this one brought.
        log_error(error, delivery=row.guid)
    with service.database.begin() as session:
        stored = session.get_one(DeliveryRow, row.id)
        stored.handled_at, stored.payload = now(), None


def _take(service: Service, payload: dict[str, Any]) -> None:
    if "Hint" in payload:
        with service.database.begin() as session:
            _take_hint(service, session, load(Hint, payload["Hint"]))
        return
    comment = load(Comment, payload["Comment"])
    receive_comment(service, service.github(), comment)
    if not is_on_a_pull(comment):
        with service.database.begin() as session:
            hint_sweep(service, session, comment.repository, comment.number)


def _take_hint(service: Service, session: Session, hint: Hint) -> None:
    if hint.number and (thread := thread_at(session, hint.repository, hint.number)):
        mark_thread_changed(session, thread)
        if (hint.event, hint.action) == ("issue_comment", "deleted"):
            # It may have been the status comment, which another full reading restores.
            session.execute(delete(ThreadScanRow).filter_by(thread_id=thread.id))
            notify(session, Wakeup.INBOX)
    elif hint.number and not hint.is_pull:
        hint_sweep(service, session, hint.repository, hint.number)
    elif hint.commit:
        for thread in session.scalars(select(ThreadRow).filter_by(head=hint.commit)).all():
            mark_thread_changed(session, thread)


def hint_sweep(service: Service, session: Session, repository: str, number: int) -> None:
    served = repository.lower() in service.configuration.served
    if served and thread_at(session, repository, number) is None:
        add_hint(session, repository, number)


def prune_deliveries(service: Service) -> None:
    with service.database.begin() as session:
        session.execute(delete(DeliveryRow).where(DeliveryRow.received_at < now() - KEPT_FOR))
        forget_troubles(session, now() - KEPT_FOR)
