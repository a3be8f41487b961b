"""Marks: small named values that the service keeps between runs, such as how far it has polled."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.base.clock import now
from triage.store.columns import Table

# Its time is when GitHub last answered a poll.
LAST_POLL = "last-poll"


class MarkRow(Table):
    """A named value, and when it was last set."""

    __tablename__ = "marks"
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]]
    at: Mapped[datetime]


def get_mark(session: Session, name: str) -> dict[str, Any]:
    """Return a mark's value, which is empty if it was never set."""
    row = session.get(MarkRow, name)
    return dict(row.value) if row else {}


def set_mark(session: Session, name: str, value: dict[str, Any]) -> None:
    session.merge(MarkRow(name=name, value=value, at=now()))
