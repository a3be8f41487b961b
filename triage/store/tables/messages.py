"""The outbox: comments for GitHub, stored with the change that causes them and sent later."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.base.clock import now
from triage.store.columns import Table
from triage.store.lookup import find_all, find_last
from triage.store.tables.comments import CommentRow
from triage.store.tables.threads import ThreadRow
from triage.store.wakeups import Wakeup, notify

# A message whose key starts so is posted again if someone deletes it.
STATUS = "status"


class MessageRow(Table):
    """One comment of ours, and whether GitHub has its latest body."""

    __tablename__ = "messages"
    id: Mapped[int] = mapped_column(primary_key=True)
    # The same key always means the same comment.
    key: Mapped[str] = mapped_column(unique=True)
    repository: Mapped[str]
    number: Mapped[int]
    # The first comment of the inline thread that it answers.
    reply_to: Mapped[int | None] = mapped_column(sql.BigInteger)
    body: Mapped[str]
    # GitHub does not have this body yet.
    unsent: Mapped[bool] = mapped_column(index=True)
    comment_id: Mapped[int | None] = mapped_column(sql.BigInteger)
    url: Mapped[str | None]
    # When it was last posted or edited, by GitHub's clock.
    written_at: Mapped[datetime | None]
    # Why this body was given up on.
    refusal: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


def message_by_key(session: Session, key: str) -> MessageRow | None:
    return find_last(session, MessageRow, key=key)


def unsent_messages(session: Session) -> list[MessageRow]:
    return find_all(session, MessageRow, unsent=True)


def queue_message(session: Session, key: str, to: ThreadRow | CommentRow, body: str) -> None:
    """Queue a comment in a thread or in reply to a comment. A known key edits that comment."""
    message = message_by_key(session, key)
    if message is None:
        message = MessageRow(key=key)
    elif (message.repository, message.number) != (to.repository, to.number):
        message.comment_id = message.url = None
    elif message.body == body:
        return
    message.repository, message.number, message.refusal = to.repository, to.number, None
    message.body, message.unsent = body, True
    message.reply_to = to.thread_start if isinstance(to, CommentRow) else None
    session.add(message)
    notify(session, Wakeup.OUTBOX)


def restore_status(
    session: Session, repository: str, number: int, present: Collection[int]
) -> None:
    """Send a status comment again if it is not among the comments that are `present` there."""
    own = sql.select(MessageRow).filter_by(repository=repository, number=number, unsent=False)
    for message in session.scalars(own.where(MessageRow.key.startswith(STATUS))):
        if message.comment_id and message.comment_id not in present and not message.refusal:
            message.unsent = True
            notify(session, Wakeup.OUTBOX)
