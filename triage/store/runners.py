"""The runners that have made themselves known."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.codec import dump
from triage.fleet.machines import LOCAL, Machine
from triage.store.columns import Table, now


class RunnerRow(Table):
    __tablename__ = "runners"
    name: Mapped[str] = mapped_column(primary_key=True)
    # Runners that can stand in for each other share one.
    queue: Mapped[str] = mapped_column(index=True)
    machine: Mapped[dict[str, Any]]
    # Under "devices", a DeviceHealth for each card.
    health: Mapped[dict[str, Any]] = mapped_column(default=dict)
    joined_at: Mapped[datetime] = mapped_column(default=now)
    seen_at: Mapped[datetime]


def announce(session: Session, name: str, queue: str, machine: Machine) -> RunnerRow:
    return session.merge(RunnerRow(name=name, queue=queue, machine=dump(machine), seen_at=now()))


def alive(session: Session, silence_seconds: float) -> list[RunnerRow]:
    heard = RunnerRow.seen_at >= now() - timedelta(seconds=silence_seconds)
    heard |= RunnerRow.name == LOCAL
    return list(session.scalars(sql.select(RunnerRow).where(heard).order_by(RunnerRow.name)))
