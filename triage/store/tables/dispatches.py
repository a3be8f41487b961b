"""Dispatches: the record of each attempt to get a job done by a runner."""

import secrets
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.base.clock import now
from triage.store.columns import Table
from triage.store.tables.agenda import wake
from triage.store.tables.runners import RunnerRow
from triage.store.wakeups import Wakeup, notify


class DispatchState(StrEnum):
    """Whether an attempt is still open, and otherwise how it ended."""

    WAITING = "waiting"
    RUNNING = "running"
    ANSWERED = "answered"
    OUT_OF_TIME = "out-of-time"
    FAILED = "failed"
    # Its runner fell silent.
    LOST = "lost"
    # By a pause, a runner that is shutting down or a sick card: no fault of the job's.
    WITHDRAWN = "withdrawn"
    # A card that was well when the job began fell sick, which may be the test's doing.
    SICKENED = "sickened"


OPEN_STATES = (DispatchState.WAITING, DispatchState.RUNNING)


class DispatchRow(Table):
    """One attempt at a job."""

    __tablename__ = "dispatches"
    __table_args__ = (sql.Index(None, "state", "queue"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(sql.ForeignKey("jobs.id"), index=True)
    investigation_id: Mapped[int] = mapped_column(sql.ForeignKey("investigations.id"), index=True)
    queue: Mapped[str]
    priority: Mapped[int]
    # The cards that it needs.
    family: Mapped[str | None]
    cards: Mapped[int] = mapped_column(default=1)
    # Its runs are stored under this, which is the round's own except in a cross-check.
    setup: Mapped[str] = mapped_column(default="")
    # Given to the runner that claims the attempt, and valid for nothing else.
    token: Mapped[str] = mapped_column(default=lambda: secrets.token_urlsafe(24))
    # The JobPayload: the spec, less the stored trials, and its source. Dropped at the end.
    orders: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    state: Mapped[str] = mapped_column(default=DispatchState.WAITING)
    # The investigation has acted on the way that it ended.
    heeded: Mapped[bool] = mapped_column(default=False)
    runner: Mapped[str | None]
    # What it is running, or why it ended without an answer.
    note: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    # The queue gives it to no runner before this.
    due_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    heard_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]


def end_dispatch(
    session: Session, dispatch: DispatchRow, state: DispatchState, note: str | None = None
) -> None:
    """End an attempt and wake its investigation. What its runner still sends is ignored."""
    dispatch.state, dispatch.note, dispatch.ended_at, dispatch.orders = state, note, now(), None
    if dispatch.started_at and (runner := session.get(RunnerRow, dispatch.runner)):
        until = (dispatch.heard_at if state == DispatchState.LOST else None) or now()
        runner.busy_seconds += max((until - dispatch.started_at).total_seconds(), 0)
        runner.endings = runner.endings | {state.value: runner.endings.get(state.value, 0) + 1}
    wake(session, dispatch.investigation_id)
    notify(session, Wakeup.JOB_ENDED)


def find_dispatches(session: Session, **columns: object) -> list[DispatchRow]:
    """Return the attempts whose columns have these values, the oldest first."""
    matching = sql.select(DispatchRow).filter_by(**columns)
    return list(session.scalars(matching.order_by(DispatchRow.id)))


def open_dispatches(session: Session, **columns: object) -> list[DispatchRow]:
    """Return the waiting and running attempts whose columns have these values."""
    matching = sql.select(DispatchRow).filter_by(**columns)
    return list(session.scalars(matching.where(DispatchRow.state.in_(OPEN_STATES))))


def end_open_dispatches(
    session: Session, ending: DispatchState, reason: str, **columns: object
) -> None:
    """End the open attempts whose columns have these values."""
    for dispatch in open_dispatches(session, **columns):
        end_dispatch(session, dispatch, ending, reason)


def withdraw_jobs(session: Session, number: int, reason: str) -> None:
    """Stop an investigation's jobs. A runner kills its test at its next heartbeat."""
    end_open_dispatches(session, DispatchState.WITHDRAWN, reason, investigation_id=number)
