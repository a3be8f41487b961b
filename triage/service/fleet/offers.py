"""The runners that are available now, and waiting for one that is not."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy.orm import Session

from triage.analysis.jobs.machines import LOCAL, Machine, Placement
from triage.base.clock import now
from triage.base.codec import load
from triage.base.settings import Configuration
from triage.service.fleet.actions.labels import sync_label_runners
from triage.service.fleet.matching import Offer
from triage.service.runtime.state import Service
from triage.store.database import read_session
from triage.store.tables.agenda import wake
from triage.store.tables.runners import RunnerRow, all_runners, set_runner_wait


def _may_recover(runner: RunnerRow, configuration: Configuration) -> bool:
    return now() - runner.changed_at < timedelta(seconds=configuration.fleet.patience_seconds)


def is_disabled(queue: str, configuration: Configuration) -> bool:
    """Return whether the queue is the local one, and may run nothing but coding agents."""
    return queue == LOCAL and not configuration.service.local_runner


def current_offers(session: Session, configuration: Configuration) -> list[Offer]:
    """Return the runners that new work may be placed on."""
    return [
        Offer(
            runner.name,
            runner.queue,
            load(Machine, runner.machine),
            tuple(card.device for card in runner.cards if not card.sick),
            runner.away,
        )
        for runner in all_runners(session)
        if not runner.away or _may_recover(runner, configuration)
        if not runner.has_only_sick_cards and not is_disabled(runner.queue, configuration)
    ]


def load_offers(service: Service, logged: str | None = None) -> list[Offer]:
    """Return the current offers, with CI's `logged` runner label if `[actions]` allows it."""
    if service.configuration.actions:
        sync_label_runners(service, logged)
    with read_session(service.database) as session:
        return current_offers(session, service.configuration)


def runners_are_gone(
    runners: Sequence[RunnerRow], placement: Placement, configuration: Configuration
) -> bool:
    """Return whether no runner can take a placement's jobs, and none could for a while."""
    if is_disabled(placement.queue, configuration):
        return True
    own = [runner for runner in runners if runner.queue == placement.queue]
    if placement.queue == LOCAL and not own:
        return False
    family, count = placement.family, placement.device_count
    return not any(
        (not runner.away and runner.has_cards_for(family, count))
        or _may_recover(runner, configuration)
        for runner in own
    )


def wait_for_runner(service: Service, number: int, what: str | None, seen: list[Offer]) -> None:
    """Have the investigation woken when the offers differ from those that it has `seen`."""
    with service.database.begin() as session:
        set_runner_wait(session, number, what)
        if current_offers(session, service.configuration) != seen:
            wake(session, number)
