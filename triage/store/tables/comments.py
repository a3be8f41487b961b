"""What has come in from GitHub: webhook deliveries, and the comments in our threads."""

import json
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table, now

# GitHub's times count whole seconds and its lists can lag, so whatever has changed is read until
# a poll has begun this long after the change.
LISTING_DELAY = timedelta(seconds=10)


def as_json(value: Any) -> dict[str, Any]:
    """A dataclass that holds times, in the form that triage.base.codec loads."""
    plain: dict[str, Any] = json.loads(json.dumps(asdict(value), default=datetime.isoformat))
    return plain


class DeliveryRow(Table):
    __tablename__ = "deliveries"
    id: Mapped[int] = mapped_column(primary_key=True)
    guid: Mapped[str] = mapped_column(unique=True)
    event: Mapped[str]
    # The Comment or Hint that it brought. Dropped once it is handled.
    payload: Mapped[dict[str, Any] | None]
    received_at: Mapped[datetime] = mapped_column(default=now)
    handled_at: Mapped[datetime | None] = mapped_column(index=True)


class CommentRow(Table):
    """Someone else's comment, as it was first seen. Load `details` to learn if it was edited."""

    __tablename__ = "comments"
    __table_args__ = (
        sql.UniqueConstraint("repository", "kind", "github_id"),
        sql.Index(None, "repository", "number"),
    )
    id: Mapped[int] = mapped_column(primary_key=True)
    # In lower case.
    repository: Mapped[str]
    number: Mapped[int]
    # "conversation", "inline" or "review".
    kind: Mapped[str]
    github_id: Mapped[int] = mapped_column(sql.BigInteger)
    # For an inline comment, GitHub's id of the first in its thread.
    thread_start: Mapped[int | None] = mapped_column(sql.BigInteger)
    author: Mapped[str]
    # From someone who is obeyed, or from a configured review bot.
    heeded: Mapped[bool]
    body: Mapped[str]
    url: Mapped[str]
    # All of triage.github's Comment, with the path, lines and commit of an inline one.
    details: Mapped[dict[str, Any]]
    written_at: Mapped[datetime]
    # One that GitHub does not have yet.
    reaction: Mapped[str | None] = mapped_column(index=True)


class ThreadScanRow(Table):
    """A thread of ours that has been read in full."""

    __tablename__ = "visits"
    thread_id: Mapped[int] = mapped_column(sql.ForeignKey("threads.id"), primary_key=True)
    # When it last changed, by GitHub's clock, as far as polling has seen.
    changed_at: Mapped[datetime | None]
