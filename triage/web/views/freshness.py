"""How old the data is, and what is wrong with the service itself."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sql
from croniter import croniter
from sqlalchemy.orm import Session

from triage.base.settings import Configuration
from triage.store.columns import now
from triage.store.queries.batches import HeldBatch, held_batches
from triage.store.tables.marks import LAST_POLL, MarkRow
from triage.store.tables.sweeps import SweepRow

_TROUBLE = "trouble:"
# A sweep or a poll that is this late is taken to have been missed.
GRACE = timedelta(minutes=30)


@dataclass(frozen=True)
class TaskErrorView:
    chore: str
    text: str
    at: datetime


@dataclass(frozen=True)
class Freshness:
    # Of the repository that was swept longest ago.
    swept_at: datetime | None
    polled_at: datetime | None
    # The repositories whose sweep is overdue.
    overdue: list[str]
    poll_is_overdue: bool
    troubles: list[TaskErrorView]
    held: list[HeldBatch]


def _is_overdue(schedule: str, swept: datetime) -> bool:
    if not schedule:
        return False
    due: datetime = croniter(schedule, swept, second_at_beginning=True).get_next(datetime)
    return due + GRACE < now()


def freshness_of(session: Session, configuration: Configuration) -> Freshness:
    latest = sql.select(sql.func.max(SweepRow.id)).group_by(SweepRow.repository)
    sweeps = sql.select(SweepRow.repository, SweepRow.at).where(SweepRow.id.in_(latest))
    swept = {name: at for name, at in session.execute(sweeps) if name in configuration.served}
    wanted = MarkRow.name.startswith(_TROUBLE) | (MarkRow.name == LAST_POLL)
    marks = {row.name: row for row in session.scalars(sql.select(MarkRow).where(wanted))}
    polled = marks.pop(LAST_POLL).at if LAST_POLL in marks else None
    interval = timedelta(seconds=configuration.service.poll_seconds)
    schedules = {name: configuration.repository(name).sweep.schedule for name in swept}
    return Freshness(
        min(swept.values(), default=None),
        polled,
        sorted(name for name, at in swept.items() if _is_overdue(schedules[name], at)),
        bool(configuration.served and polled and polled + interval + GRACE < now()),
        [
            TaskErrorView(name.removeprefix(_TROUBLE), row.value["text"], row.at)
            for name, row in sorted(marks.items())
            if row.value.get("text")
        ],
        held_batches(session),
    )
