"""Each run that we ask of the Actions workflow."""

import secrets
from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table, now


class WorkflowRunRow(Table):
    __tablename__ = "workflow_runs"
    id: Mapped[int] = mapped_column(primary_key=True)
    # The run's title, by which it is found when GitHub's reply is lost.
    name: Mapped[str] = mapped_column(default=lambda: f"triage-{secrets.token_hex(8)}")
    label: Mapped[str] = mapped_column(index=True)
    # None for a survey, which only describes the machine.
    dispatch_id: Mapped[int | None] = mapped_column(sql.ForeignKey("dispatches.id"), unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    # Stored before the request leaves, so that it is never made twice.
    sent_at: Mapped[datetime | None]
    repository: Mapped[str | None]
    run_id: Mapped[int | None] = mapped_column(sql.BigInteger)
    url: Mapped[str | None]
    # Why we gave up on it. The run may still have to be found and cancelled.
    fault: Mapped[str | None]
    # Nothing is left to do about it.
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
