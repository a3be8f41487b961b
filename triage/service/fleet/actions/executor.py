"""The Actions executor's chore: follow the runs that are out, and send more while there is room."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from triage.analysis.jobs.machines import ACTIONS
from triage.base.errors import TriageError
from triage.base.service_settings import ActionsSettings
from triage.github.errors import RateLimitError
from triage.github.workflows import Workflow
from triage.service.fleet.actions.labels import sync_label_runners
from triage.service.fleet.actions.tracker import WorkflowRunTracker
from triage.service.runtime.state import Service
from triage.store.columns import now
from triage.store.tables.dispatches import DispatchRow, DispatchState
from triage.store.tables.workflow_runs import WorkflowRunRow


def follow_runs(service: Service) -> None:
    sync_label_runners(service)
    if (settings := service.configuration.actions) is None:
        return
    errors: list[TriageError] = []
    for tracker in _trackers(service, settings):
        with _collect_error(tracker, errors):
            tracker.look()
    trackers = [
        tracker for tracker in _trackers(service, settings) if not tracker.dispatch.ended_at
    ]
    unsent = [tracker for tracker in trackers if tracker.row.sent_at is None]
    free = max(settings.runs - (len(trackers) - len(unsent)), 0)
    for tracker in unsent[:free]:
        with _collect_error(tracker, errors):
            if not service.wakeups.closed:
                tracker.send()
    for tracker in unsent[free:]:
        tracker.note(f"waiting its turn, since actions.runs is {settings.runs}")
    if errors:
        raise errors[0]


@contextmanager
def _collect_error(tracker: WorkflowRunTracker, errors: list[TriageError]) -> Iterator[None]:
    try:
        yield
    except RateLimitError:
        raise
    except TriageError as error:
        tracker.note(str(error))
        errors.append(error)


def _trackers(service: Service, settings: ActionsSettings) -> list[WorkflowRunTracker]:
    """The most urgent first."""
    new = select(DispatchRow).filter_by(state=DispatchState.WAITING).outerjoin(WorkflowRunRow)
    new = new.where(DispatchRow.queue.startswith(ACTIONS), WorkflowRunRow.dispatch_id.is_(None))
    unended = select(WorkflowRunRow, DispatchRow).join(DispatchRow)
    unended = unended.where(WorkflowRunRow.ended_at.is_(None))
    with service.database.begin() as session:
        for dispatch in session.scalars(new.where(DispatchRow.due_at <= now())).all():
            session.add(WorkflowRunRow(dispatch_id=dispatch.id))
        rows = session.execute(unended.order_by(DispatchRow.priority.desc(), DispatchRow.id)).all()
    github, trackers = service.github(), []
    for row, dispatch in rows:
        repository = row.repository if row.sent_at and row.repository else settings.repository
        workflow = Workflow(github, repository, settings.workflow)
        trackers.append(WorkflowRunTracker(service, settings, workflow, row, dispatch))
    return trackers
