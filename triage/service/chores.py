"""The service's work that belongs to no one investigation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from triage.conversation.deliveries import handle_deliveries, prune_deliveries
from triage.conversation.outbox import send_all
from triage.conversation.polling import poll, visit_new_threads
from triage.conversation.status import answer_statuses
from triage.fleet.actions.following import follow_runs
from triage.fleet.upkeep import forget_the_old, reap, watch_seconds
from triage.investigation.stages import Stage
from triage.review.verifying import start_verifications
from triage.service.core import Service
from triage.service.reconciling import reconcile
from triage.service.troubles import pause_after, trouble_with
from triage.settings import Configuration
from triage.store.agenda import AgendaRow, due, wake
from triage.store.bells import Bell
from triage.store.database import reading
from triage.store.marks import set_mark
from triage.store.tables import InvestigationRow
from triage.sweeps.duties import catch_up, on_schedule, schedules_in, tend


@dataclass(frozen=True)
class Chore:
    """Has a thread of its own. It may be cut off and repeated anywhere."""

    name: str
    run: Callable[[Service], None]
    # It runs this often, and whenever its bell rings.
    seconds: float
    bell: Bell | None = None


@dataclass(frozen=True)
class Schedule:
    name: str
    run: Callable[[Service], None]
    cron: str


def chores(configuration: Configuration) -> list[Chore]:
    actions = configuration.actions
    return [
        Chore("reap", reap, watch_seconds(configuration.fleet)),
        Chore("actions", follow_runs, actions.poll_seconds if actions else 3600),
        Chore("forget", forget_the_old, 3600),
        Chore("unpublished patches", wake_the_unpublished, 86400),
        Chore("deliveries", handle_deliveries, 2, Bell.INBOX),
        Chore("new threads", visit_new_threads, 2, Bell.INBOX),
        Chore("status", answer_statuses, 2, Bell.INBOX),
        Chore("verifications", start_verifications, 2, Bell.INBOX),
        Chore("polling", poll, configuration.service.poll_seconds),
        Chore("old deliveries", prune_deliveries, 3600),
        Chore("comments", send_all, 2, Bell.OUTBOX),
        *(
            Chore(f"backlog of {name}", partial(tend, repository=name), 15, Bell.BACKLOG)
            for name in configuration.served
        ),
        *(
            Chore(f"sweep of {name}", partial(catch_up, repository=name), 300)
            for name in schedules_in(configuration)
        ),
    ]


def schedules(configuration: Configuration) -> list[Schedule]:
    return [
        Schedule(f"sweep of {name}", partial(on_schedule, repository=name), cron)
        for name, cron in schedules_in(configuration).items()
    ]


def wake_the_unpublished(service: Service) -> None:
    """`publish` may have been turned on since they were proved, and that wakes nothing."""
    if any(section.publish for section in service.configuration.repositories.values()):
        proved = select(AgendaRow.investigation_id).join(InvestigationRow)
        with service.database.begin() as session:
            for number in session.scalars(proved.filter_by(stage=Stage.PROVED)).all():
                wake(session, number)


def keep_doing(service: Service, chore: Chore) -> None:
    """Until the service stops. A chore's trouble is kept in the mark `trouble:NAME`."""
    bells, failures, stored = service.bells, 0, "whatever an earlier process left"
    while not bells.closed:
        heard, trouble = bells.count(chore.bell), ""
        bell, seconds = chore.bell, chore.seconds
        try:
            chore.run(service)
            failures = 0
        except Exception as error:
            failures += 1
            trouble = trouble_with(error, chore=chore.name)
            bell, seconds = None, min(pause_after(error, failures), max(chore.seconds, 60))
        if trouble != stored and _store_trouble(service, chore, trouble):
            stored = trouble
        bells.wait(bell, heard if bell else 0, seconds)


def _store_trouble(service: Service, chore: Chore, trouble: str) -> bool:
    try:
        with service.database.begin() as session:
            set_mark(session, f"trouble:{chore.name}", {"text": trouble} if trouble else {})
    except SQLAlchemyError:
        return False
    return True


def settle(service: Service, only: int | None = None) -> None:
    """With no coordinator: do all that is due now, or all for one investigation, in this thread."""
    ringing = [chore for chore in chores(service.configuration) if chore.bell]
    while True:
        for chore in ringing:
            chore.run(service)
        with reading(service.database) as session:
            ripe = [number for number in due(session, None) if only in (None, number)]
        if not ripe:
            return
        reconcile(service, ripe[0])
