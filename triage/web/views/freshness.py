"""How old the data is, and what is wrong with the service itself."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from triage.base.clock import now
from triage.base.settings import Configuration
from triage.service.sweeps.tasks import LATE, is_overdue, schedules_in
from triage.store.queries.batches import HeldBatch, held_batches
from triage.store.queries.status import last_sweeps
from triage.store.queries.task_errors import task_marks
from triage.store.tables.marks import LAST_POLL, MarkRow


@dataclass(frozen=True)
class TaskErrorView:
    """The error of a periodic task's last pass. `chore` is the task's name."""

    chore: str
    text: str
    at: datetime


@dataclass(frozen=True)
class Freshness:
    """When GitHub was last swept and polled, and what holds the service up."""

    # Of the repository that was swept longest ago.
    swept_at: datetime | None
    polled_at: datetime | None
    # The repositories whose sweep is overdue.
    overdue: list[str]
    poll_is_overdue: bool
    troubles: list[TaskErrorView]
    held: list[HeldBatch]


def freshness_of(session: Session, configuration: Configuration) -> Freshness:
    swept = {name: at for name, at in last_sweeps(session).items() if name in configuration.served}
    schedules = schedules_in(configuration)
    polled = poll.at if (poll := session.get(MarkRow, LAST_POLL)) else None
    interval = timedelta(seconds=configuration.service.poll_seconds)
    return Freshness(
        min(swept.values(), default=None),
        polled,
        sorted(n for n in swept.keys() & schedules if is_overdue(schedules[n], swept[n])),
        bool(configuration.served and polled and polled + interval + LATE < now()),
        [
            TaskErrorView(name, mark.value["text"], mark.at)
            for name, mark in sorted(task_marks(session).items())
            if mark.value.get("text")
        ],
        held_batches(session),
    )
