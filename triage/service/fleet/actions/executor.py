"""The periodic task that sends jobs to GitHub Actions and follows their runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from triage.base.errors import TriageError
from triage.base.service_settings import ActionsSettings
from triage.github.errors import RateLimitError
from triage.github.workflows import Workflow
from triage.service.fleet.actions.labels import sync_label_runners
from triage.service.fleet.actions.tracker import WorkflowRunTracker
from triage.service.runtime.state import Service
from triage.store.queries.fleet import add_workflow_runs, unended_workflow_runs


def follow_runs(service: Service) -> None:
    """Poll the runs that are out, then send waiting jobs up to the limit `actions.runs`."""
    sync_label_runners(service)
    if (settings := service.configuration.actions) is None:
        return
    errors: list[TriageError] = []
    for tracker in _trackers(service, settings):
        with _collect_error(tracker, errors):
            tracker.poll()
    trackers = [each for each in _trackers(service, settings) if not each.dispatch.ended_at]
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
    """Keep one run's error from holding up the others."""
    try:
        yield
    except RateLimitError:
        raise
    except TriageError as error:
        tracker.note(str(error))
        errors.append(error)


def _trackers(service: Service, settings: ActionsSettings) -> list[WorkflowRunTracker]:
    """Return a tracker for each unended run, the most urgent first."""
    with service.database.begin() as session:
        add_workflow_runs(session)
        rows = unended_workflow_runs(session)
    github, trackers = service.github(), []
    for row, dispatch in rows:
        repository = row.repository if row.sent_at and row.repository else settings.repository
        workflow = Workflow(github, repository, settings.workflow)
        trackers.append(WorkflowRunTracker(service, settings, workflow, row, dispatch))
    return trackers
