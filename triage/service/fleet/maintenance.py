"""Notice runners that have gone, take their jobs away, and prune old records."""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from triage.analysis.jobs.agent import RunAgent
from triage.analysis.jobs.machines import ACTIONS, LOCAL
from triage.base.clock import now
from triage.base.service_settings import FleetSettings
from triage.service.fleet.offers import is_disabled, runners_are_gone
from triage.service.runtime.state import Service
from triage.store.queries.fleet import delete_old_dispatches, delete_old_surveys, waiting_placements
from triage.store.tables.dispatches import (
    DispatchRow,
    DispatchState,
    end_dispatch,
    end_open_dispatches,
    find_dispatches,
    open_dispatches,
)
from triage.store.tables.investigations import JobRow
from triage.store.tables.marks import get_mark, set_mark
from triage.store.tables.runners import RunnerRow, all_runners, delete_departed_runners, mark_away

KEPT = timedelta(days=7)
_WATCH = "fleet:watch"


def heartbeat_seconds(fleet: FleetSettings) -> float:
    """Return how often runners register, and how often the service checks that they did."""
    return min(fleet.silence_seconds / 4, 5)


def _sends_heartbeats(queue: str) -> bool:
    return queue != LOCAL and not queue.startswith(ACTIONS)


def expire_silent_runners(service: Service) -> None:
    """Mark silent runners as away and end their jobs, since DBOS does not notice a dead runner."""
    fleet = service.configuration.fleet
    with service.database.begin() as session:
        runners = all_runners(session)
        running = find_dispatches(session, state=DispatchState.RUNNING)
        jobs = [dispatch for dispatch in running if _sends_heartbeats(dispatch.queue)]
        _discount_service_downtime(session, fleet, runners, jobs)
        silent_since = now() - timedelta(seconds=fleet.silence_seconds)
        for runner in runners:
            if _sends_heartbeats(runner.queue) and runner.seen_at < silent_since:
                mark_away(runner)
        for dispatch in jobs:
            if (dispatch.heard_at or silent_since) <= silent_since:
                reason = f"the runner {dispatch.runner} fell silent"
                end_dispatch(session, dispatch, DispatchState.LOST, reason)
        _withdraw_stranded(session, service, runners)


def _discount_service_downtime(
    session: Session, fleet: FleetSettings, runners: list[RunnerRow], jobs: list[DispatchRow]
) -> None:
    """Move heartbeats forward by the time for which the service or its database was down."""
    last = get_mark(session, _WATCH).get("at")
    set_mark(session, _WATCH, {"at": now().isoformat()})
    usual = timedelta(seconds=heartbeat_seconds(fleet))
    absent = now() - datetime.fromisoformat(last) - usual if last else timedelta()
    if absent <= usual:
        return
    for runner in runners:
        runner.changed_at = min(runner.changed_at + absent, now())
        if not runner.away:
            runner.seen_at = min(runner.seen_at + absent, now())
    for dispatch in jobs:
        dispatch.heard_at = min((dispatch.heard_at or now()) + absent, now())


def _withdraw_stranded(session: Session, service: Service, runners: list[RunnerRow]) -> None:
    """Withdraw the jobs that no runner can take, so that their rounds look for another queue."""
    for placement in waiting_placements(session):
        # What waits for a local runner that is off is a coding agent's.
        if is_disabled(placement.queue, service.configuration):
            continue
        if runners_are_gone(runners, placement, service.configuration):
            end_open_dispatches(
                session,
                DispatchState.WITHDRAWN,
                "no runner is left that can take it",
                state=DispatchState.WAITING,
                queue=placement.queue,
                family=placement.family,
                cards=placement.device_count,
            )


def withdraw_local_tests(session: Session) -> None:
    """Withdraw all local jobs but coding agents', for a start with the local runner turned off."""
    for dispatch in open_dispatches(session, queue=LOCAL):
        if session.get_one(JobRow, dispatch.job_id).experiment != RunAgent.__name__:
            reason = "the local runner has been turned off"
            end_dispatch(session, dispatch, DispatchState.WITHDRAWN, reason)


def prune_fleet_history(service: Service) -> None:
    """Delete old attempts, departed runners and surveys. Jobs and runs are evidence, and stay."""
    before, more = now() - KEPT, True
    while more:
        with service.database.begin() as session:
            more = delete_old_dispatches(session, before)
    with service.database.begin() as session:
        delete_departed_runners(session, before)
        delete_old_surveys(session, before)
