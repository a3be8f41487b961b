"""The runs that we ask of the GitHub Actions workflow."""

import secrets
from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table


class WorkflowRunRow(Table):
    """The workflow run of one attempt at a job."""

    __tablename__ = "workflow_runs"
    id: Mapped[int] = mapped_column(primary_key=True)
    # The run's title, by which it is found when GitHub's reply is lost.
    name: Mapped[str] = mapped_column(default=lambda: f"triage-{secrets.token_hex(8)}")
    dispatch_id: Mapped[int] = mapped_column(sql.ForeignKey("dispatches.id"), unique=True)
    # Stored before the request leaves, so that it is never made twice.
    sent_at: Mapped[datetime | None]
    repository: Mapped[str | None]
    run_id: Mapped[int | None] = mapped_column(sql.BigInteger)
    url: Mapped[str | None]
    # Later than its dispatch's, where the run had still to be found and cancelled.
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
