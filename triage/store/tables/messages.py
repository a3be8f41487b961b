"""What is to be said on GitHub. It is stored with its cause, and sent afterwards, once."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.store.columns import Table, now
from triage.store.wakeups import Wakeup, notify

# A message whose key starts so is posted again if someone deletes it.
STATUS = "status"


class MessageRow(Table):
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


def queue_message(
    session: Session, key: str, repository: str, number: int, body: str, reply_to: int | None = None
) -> None:
    """Post a comment, or edit it in place if the key is known and the body differs."""
    message = session.scalar(sql.select(MessageRow).filter_by(key=key))
    if message is None:
        message = MessageRow(key=key)
    elif (message.repository, message.number) != (repository.lower(), number):
        message.comment_id = message.url = None
    elif message.body == body:
        return
    message.repository, message.number, message.refusal = repository.lower(), number, None
    message.body, message.reply_to, message.unsent = body, reply_to, True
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
