"""What happens to a patch after review: its CI, its approval, its landing, and whether it held."""

from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table, now


class CiJobRow(Table):
    """A finished job on one of our pull requests."""

    __tablename__ = "ci_jobs"
    __table_args__ = (sql.UniqueConstraint("thread_id", "github_id"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    thread_id: Mapped[int] = mapped_column(sql.ForeignKey("threads.id"))
    github_id: Mapped[int] = mapped_column(sql.BigInteger)
    commit: Mapped[str]
    name: Mapped[str]
    url: Mapped[str]
    # "passed", "new", "flaky", "broken-trunk", "unstable" or "unknown", and why.
    verdict: Mapped[str]
    reason: Mapped[str]
    seen_at: Mapped[datetime] = mapped_column(default=now)


class ApprovalRow(Table):
    __tablename__ = "approvals"
    id: Mapped[int] = mapped_column(primary_key=True)
    investigation_id: Mapped[int] = mapped_column(sql.ForeignKey("investigations.id"), index=True)
    command_id: Mapped[int] = mapped_column(sql.ForeignKey("commands.id"), unique=True)
    approver: Mapped[str]
    words: Mapped[str]
    commit: Mapped[str]
    title: Mapped[str]
    body: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)
    voided_at: Mapped[datetime | None]


class LandingRow(Table):
    __tablename__ = "landings"
    id: Mapped[int] = mapped_column(primary_key=True)
    investigation_id: Mapped[int] = mapped_column(sql.ForeignKey("investigations.id"), index=True)
    commit: Mapped[str]
    # "merge-button", "merge-bot" or "sync".
    way: Mapped[str]
    landed_at: Mapped[datetime]
    reverted_at: Mapped[datetime | None]
    # Null until the failing conditions have run on main; `reason` gives the record.
    held: Mapped[bool | None]
    reason: Mapped[str | None]
