"""The registered runners, and the investigations that wait for one."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.analysis.jobs.health import DeviceHealth
from triage.analysis.jobs.machines import LOCAL, Machine, cards_for
from triage.base.clock import now
from triage.base.codec import dump, load
from triage.store.columns import Table
from triage.store.tables.agenda import wake


class RunnerRow(Table):
    """A runner, as it last described itself."""

    __tablename__ = "runners"
    name: Mapped[str] = mapped_column(primary_key=True)
    # Runners that can stand in for each other share one.
    queue: Mapped[str] = mapped_column(index=True)
    machine: Mapped[dict[str, Any]]
    # Under "devices", a DeviceHealth for each card.
    health: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Tells a runner's processes apart.
    process: Mapped[str] = mapped_column(default="")
    # It has left, or fallen silent.
    away: Mapped[bool] = mapped_column(default=False)
    joined_at: Mapped[datetime] = mapped_column(default=now)
    seen_at: Mapped[datetime] = mapped_column(default=now)
    # When it last came, went, or lost or regained a card.
    changed_at: Mapped[datetime] = mapped_column(default=now)
    busy_seconds: Mapped[float] = mapped_column(default=0)
    # How many of its jobs ended in each state.
    endings: Mapped[dict[str, Any]] = mapped_column(default=dict)

    @property
    def cards(self) -> tuple[DeviceHealth, ...]:
        return tuple(load(DeviceHealth, card) for card in self.health.get("devices", ()))

    @property
    def has_only_sick_cards(self) -> bool:
        """Whether a remote runner has no healthy card left. It then takes no CPU job either."""
        return self.name != LOCAL and bool(self.cards) and all(card.sick for card in self.cards)

    def has_cards_for(self, family: str | None, count: int) -> bool:
        """Return whether it has enough healthy cards for a job."""
        if family is None or family == "cpu" or not self.machine.get("described", True):
            return not self.has_only_sick_cards
        healthy = (card.device for card in self.cards if not card.sick)
        return len(cards_for(healthy, family, count)) == count


class RunnerWaitRow(Table):
    """An investigation that is to be woken when a runner joins or recovers."""

    __tablename__ = "wants"
    investigation_id: Mapped[int] = mapped_column(
        sql.ForeignKey("investigations.id"), primary_key=True
    )
    # Completes "waiting for". Null where it has a result, and any untried machine is welcome.
    what: Mapped[str | None] = mapped_column(index=True)
    since: Mapped[datetime] = mapped_column(default=now)
    # The runner has come, and now it waits for capacity within the sweep's limits.
    lacks_room: Mapped[bool] = mapped_column(default=False)


def store_runner(
    session: Session,
    name: str,
    queue: str,
    machine: Machine,
    cards: Sequence[DeviceHealth] | None = None,
) -> RunnerRow:
    """Store a runner as present, and wake waiting work if it offers something new.

    Without `cards`, all of the machine's are taken to be healthy.
    """
    if cards is None:
        cards = [DeviceHealth(card, f"{card.family}:{n}") for n, card in enumerate(machine.devices)]
    present = sql.select(RunnerRow).filter_by(queue=queue, away=False)
    offered = {_state_of(other) for other in session.scalars(present)}
    runner = session.get(RunnerRow, name) or RunnerRow(name=name, health={})
    before = _state_of(runner)
    runner.queue, runner.machine, runner.away = queue, dump(machine), False
    runner.health, runner.seen_at = {"devices": [dump(card) for card in cards]}, now()
    session.add(runner)
    if _state_of(runner) != before:
        runner.changed_at = now()
    if _state_of(runner) not in offered:
        wake_runner_waits(session)
    return runner


def wake_runner_waits(session: Session) -> None:
    for number in session.scalars(sql.select(RunnerWaitRow.investigation_id)).all():
        wake(session, number)


def _state_of(runner: RunnerRow) -> tuple[object, ...]:
    healthy = sum(not card.sick for card in runner.cards)
    return runner.queue, runner.away, str(runner.machine), healthy


def mark_away(runner: RunnerRow) -> None:
    if not runner.away:
        runner.away, runner.changed_at = True, now()


def all_runners(session: Session) -> list[RunnerRow]:
    return list(session.scalars(sql.select(RunnerRow).order_by(RunnerRow.name)))


def delete_departed_runners(session: Session, before: datetime) -> None:
    session.execute(sql.delete(RunnerRow).where(RunnerRow.away, RunnerRow.changed_at < before))


def set_runner_wait(session: Session, number: int, what: str | None) -> None:
    """Have an investigation woken when a runner joins or recovers."""
    known = session.get(RunnerWaitRow, number)
    if known is None or known.what != what:
        session.merge(RunnerWaitRow(investigation_id=number, what=what, since=now()))


def clear_runner_wait(session: Session, number: int) -> None:
    session.execute(sql.delete(RunnerWaitRow).filter_by(investigation_id=number))
