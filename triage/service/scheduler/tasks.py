"""The service's work that belongs to no one investigation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from triage.analysis.facts.stages import Stage
from triage.base.settings import Configuration
from triage.service.commands.handlers.status import answer_statuses
from triage.service.commands.handlers.verify import start_verifications
from triage.service.comments.deliveries import handle_deliveries, prune_deliveries
from triage.service.comments.outbox import send_all
from triage.service.comments.polling import poll, scan_new_threads
from triage.service.fleet.actions.executor import follow_runs
from triage.service.fleet.maintenance import (
    expire_silent_runners,
    heartbeat_seconds,
    prune_fleet_history,
)
from triage.service.runtime.errors import log_error, retry_delay
from triage.service.runtime.state import Service
from triage.service.scheduler.reconciler import reconcile
from triage.service.sweeps.tasks import on_schedule, process_backlog, schedules_in, sweep_if_overdue
from triage.store.database import read_session
from triage.store.tables.agenda import AgendaRow, due, wake
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.marks import set_mark
from triage.store.wakeups import Wakeup


@dataclass(frozen=True)
class PeriodicTask:
    """Has a thread of its own. It may be cut off and repeated anywhere."""

    name: str
    run: Callable[[Service], None]
    # It runs this often, and whenever its bell rings.
    seconds: float
    bell: Wakeup | None = None


@dataclass(frozen=True)
class Schedule:
    name: str
    run: Callable[[Service], None]
    cron: str


def periodic_tasks(configuration: Configuration) -> list[PeriodicTask]:
    actions = configuration.actions
    return [
        PeriodicTask("reap", expire_silent_runners, heartbeat_seconds(configuration.fleet)),
        PeriodicTask("actions", follow_runs, actions.poll_seconds if actions else 3600),
        PeriodicTask("forget", prune_fleet_history, 3600),
        PeriodicTask("unpublished patches", wake_unpublished, 86400),
        PeriodicTask("deliveries", handle_deliveries, 2, Wakeup.INBOX),
        PeriodicTask("new threads", scan_new_threads, 2, Wakeup.INBOX),
        PeriodicTask("status", answer_statuses, 2, Wakeup.INBOX),
        PeriodicTask("verifications", start_verifications, 2, Wakeup.INBOX),
        PeriodicTask("polling", poll, configuration.service.poll_seconds),
        PeriodicTask("old deliveries", prune_deliveries, 3600),
        PeriodicTask("comments", send_all, 2, Wakeup.OUTBOX),
        *(
            PeriodicTask(
                f"backlog of {name}", partial(process_backlog, repository=name), 15, Wakeup.BACKLOG
            )
            for name in configuration.served
        ),
        *(
            PeriodicTask(f"sweep of {name}", partial(sweep_if_overdue, repository=name), 300)
            for name in schedules_in(configuration)
        ),
    ]


def schedules(configuration: Configuration) -> list[Schedule]:
    return [
        Schedule(f"sweep of {name}", partial(on_schedule, repository=name), cron)
        for name, cron in schedules_in(configuration).items()
    ]


def wake_unpublished(service: Service) -> None:
    """`publish` may have been turned on since they were proved, and that wakes nothing."""
    if any(section.publish for section in service.configuration.repositories.values()):
        proved = select(AgendaRow.investigation_id).join(InvestigationRow)
        with service.database.begin() as session:
            for number in session.scalars(proved.filter_by(stage=Stage.PROVED)).all():
                wake(session, number)


def keep_doing(service: Service, chore: PeriodicTask) -> None:
    """Until the service stops. A chore's trouble is kept in the mark `trouble:NAME`."""
    wakeups, failures, stored = service.wakeups, 0, "whatever an earlier process left"
    while not wakeups.closed:
        heard, trouble = wakeups.count(chore.bell), ""
        bell, seconds = chore.bell, chore.seconds
        try:
            chore.run(service)
            failures = 0
        except Exception as error:
            failures += 1
            trouble = log_error(error, chore=chore.name)
            bell, seconds = None, min(retry_delay(error, failures), max(chore.seconds, 60))
        if trouble != stored and _store_trouble(service, chore, trouble):
            stored = trouble
        wakeups.wait(bell, heard if bell else 0, seconds)


def _store_trouble(service: Service, chore: PeriodicTask, trouble: str) -> bool:
    try:
        with service.database.begin() as session:
            set_mark(session, f"trouble:{chore.name}", {"text": trouble} if trouble else {})
    except SQLAlchemyError:
        return False
    return True


def settle(service: Service, only: int | None = None) -> None:
    """With no coordinator: do all that is due now, or all for one investigation, in this thread."""
    ringing = [chore for chore in periodic_tasks(service.configuration) if chore.bell]
    while True:
        for chore in ringing:
            chore.run(service)
        with read_session(service.database) as session:
            ripe = [number for number in due(session, None) if only in (None, number)]
        if not ripe:
            return
        reconcile(service, ripe[0])
