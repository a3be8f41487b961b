"""Notice runners that have gone, take their jobs away, and forget what is old."""

from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from triage.analysis.jobs.agent import RunAgent
from triage.analysis.jobs.machines import ACTIONS, LOCAL, Placement
from triage.base.service_settings import FleetSettings
from triage.service.fleet.assignments import SURVEY_MARK
from triage.service.fleet.offers import is_disabled, runners_are_gone
from triage.service.runtime.state import Service
from triage.store.columns import now
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow, DispatchState, end_dispatch
from triage.store.tables.investigations import JobRow
from triage.store.tables.marks import MarkRow, get_mark, set_mark
from triage.store.tables.runners import RunnerRow, all_runners, mark_away
from triage.store.tables.workflow_runs import WorkflowRunRow

KEPT = timedelta(days=7)
_WATCH = "fleet:watch"


def heartbeat_seconds(fleet: FleetSettings) -> float:
    """How often runners announce themselves, and are looked for."""
    return min(fleet.silence_seconds / 4, 5)


def _sends_heartbeats(queue: str) -> bool:
    return queue != LOCAL and not queue.startswith(ACTIONS)


def expire_silent_runners(service: Service) -> None:
    fleet = service.configuration.fleet
    with service.database.begin() as session:
        runners = all_runners(session)
        running = session.scalars(select(DispatchRow).filter_by(state=DispatchState.RUNNING))
        jobs = [dispatch for dispatch in running if _sends_heartbeats(dispatch.queue)]
        _discount_service_downtime(session, fleet, runners, jobs)
        silent_since = now() - timedelta(seconds=fleet.silence_seconds)
        for runner in runners:
            if _sends_heartbeats(runner.queue) and runner.seen_at < silent_since:
                mark_away(runner)
        for dispatch in jobs:
            if (dispatch.heard_at or silent_since) <= silent_since:
                end_dispatch(
                    session,
                    dispatch,
                    DispatchState.LOST,
                    f"the runner {dispatch.runner} fell silent",
                )
        _withdraw_stranded(session, service, runners)


def _discount_service_downtime(
    session: Session, fleet: FleetSettings, runners: list[RunnerRow], jobs: list[DispatchRow]
) -> None:
    """While the service or its database was down, no runner could be heard."""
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
    """Their investigations then look for another queue."""
    needs = (DispatchRow.queue, DispatchRow.family, DispatchRow.cards)
    waiting = select(*needs).filter_by(state=DispatchState.WAITING).distinct()
    for queue, family, cards in session.execute(waiting).all():
        placement = Placement(queue, family, cards)  # type: ignore[arg-type]
        # What waits for a local runner that is off is a coding agent's.
        if is_disabled(queue, service.configuration):
            continue
        if runners_are_gone(runners, placement, service.configuration):
            alike = select(DispatchRow).filter_by(queue=queue, family=family, cards=cards)
            for dispatch in session.scalars(alike.filter_by(state=DispatchState.WAITING)).all():
                end_dispatch(
                    session, dispatch, DispatchState.WITHDRAWN, "no runner is left that can take it"
                )


def withdraw_local_tests(session: Session) -> None:
    """For a start with the local runner off, before it can take up what it was given earlier."""
    own = select(DispatchRow).filter_by(queue=LOCAL).where(DispatchRow.state.in_(OPEN_STATES))
    tests = own.join(JobRow).where(JobRow.experiment != RunAgent.__name__)
    for dispatch in session.scalars(tests).all():
        end_dispatch(
            session, dispatch, DispatchState.WITHDRAWN, "the local runner has been turned off"
        )


def prune_fleet_history(service: Service) -> None:
    """Jobs and runs are evidence, and stay. How they got to a runner is not."""
    before = now() - KEPT
    unended = select(WorkflowRunRow.id).filter_by(dispatch_id=DispatchRow.id, ended_at=None)
    old = select(DispatchRow.id).where(DispatchRow.ended_at < before, ~unended.exists()).limit(500)
    while True:
        with service.database.begin() as session:
            if not (ids := session.scalars(old).all()):
                break
            session.execute(delete(WorkflowRunRow).where(WorkflowRunRow.dispatch_id.in_(ids)))
            session.execute(delete(DispatchRow).where(DispatchRow.id.in_(ids)))
    with service.database.begin() as session:
        session.execute(delete(RunnerRow).where(RunnerRow.away, RunnerRow.changed_at < before))
        surveys = delete(MarkRow).where(MarkRow.name.startswith(SURVEY_MARK))
        session.execute(surveys.where(MarkRow.at < before))
