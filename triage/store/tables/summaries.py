"""What the dashboard filters, sorts and counts by. queries/summaries.py derives all of it."""

from datetime import datetime
from enum import StrEnum

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table


class Need(StrEnum):
    """What an investigation needs a person to do or provide."""

    REVIEW = "review"
    DECISION = "decision"
    HARDWARE = "hardware"
    REPAIR = "repair"


class SummaryRow(Table):
    """One investigation's line in the overview."""

    __tablename__ = "summaries"
    __table_args__ = (
        sql.Index(None, "state", "updated_at", "investigation_id"),
        sql.Index(None, "need", "updated_at", "investigation_id"),
        # The overview's totals are counted from this index alone.
        sql.Index("ix_summaries_totals", "state", "need", "status", "cause", "platforms"),
    )
    investigation_id: Mapped[int] = mapped_column(
        sql.ForeignKey("investigations.id"), primary_key=True
    )
    # Of the rules that wrote it. Rows of another version are written again.
    version: Mapped[int]
    # "open" or "closed". Those that `triage list` leaves out are "joined" or "verify".
    state: Mapped[str]
    # The stage, the outcome of one that has finished, or a setback such as "did-not-hold".
    status: Mapped[str]
    need: Mapped[str | None]
    # The test without its file.
    name: Mapped[str]
    # With those that have joined it.
    tests: Mapped[int]
    # Joined by commas; empty for all.
    platforms: Mapped[str]
    # All that a search looks in, in lower case.
    words: Mapped[str]
    cause: Mapped[str | None]
    # Under the conditions that make it fail.
    failed: Mapped[int | None]
    runs: Mapped[int | None]
    # Tests with one key share their polluters, their culprit or else their signature.
    group_key: Mapped[str | None] = mapped_column(index=True)
    group_kind: Mapped[str | None]
    group_label: Mapped[str | None]
    pull_request: Mapped[str | None]
    pull_request_number: Mapped[int | None]
    review_round: Mapped[int]
    disabled_at: Mapped[datetime | None]
    enabled_at: Mapped[datetime | None]
    reproduced: Mapped[bool]
    # When the patch that it has now first passed the gate, and when that landed.
    proved_at: Mapped[datetime | None]
    landed_at: Mapped[datetime | None]
    updated_at: Mapped[datetime]


class DailyRunsRow(Table):
    """The number and duration of one day's runs."""

    __tablename__ = "daily_runs"
    # YYYY-MM-DD, in UTC.
    day: Mapped[str] = mapped_column(primary_key=True)
    runs: Mapped[int]
    seconds: Mapped[float]
