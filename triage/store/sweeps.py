"""What sweeps have seen: each disable issue, and each sweep."""

from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table, now


class DisabledRow(Table):
    """One test that one issue disables, whether or not it is being investigated."""

    __tablename__ = "disabled"
    __table_args__ = (sql.UniqueConstraint("repository", "number", "test"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    # The issue's, in lower case.
    repository: Mapped[str]
    number: Mapped[int]
    test: Mapped[str]
    # Joined by commas; empty for all.
    platforms: Mapped[str]
    disabled_at: Mapped[datetime]
    enabled_at: Mapped[datetime | None]
    investigation_id: Mapped[int | None] = mapped_column(
        sql.ForeignKey("investigations.id"), index=True
    )


class SweepRow(Table):
    __tablename__ = "sweeps"
    id: Mapped[int] = mapped_column(primary_key=True)
    repository: Mapped[str] = mapped_column(index=True)
    found: Mapped[int]
    started: Mapped[int]
    # How many wait for a person, because the batch was unusually large.
    held: Mapped[int]
    at: Mapped[datetime] = mapped_column(default=now)
