"""The chores of the Actions executor."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from triage.errors import TriageError
from triage.fleet.actions import labels
from triage.fleet.actions.errands import Errand
from triage.github.faults import RateLimitError
from triage.github.workflows import Workflow
from triage.service.core import Service
from triage.service_settings import ActionsSettings
from triage.store.dispatches import DispatchRow, State
from triage.store.workflow_runs import WorkflowRunRow


def keep_labels_alive(service: Service) -> None:
    """Apart from `follow_runs`, which an outage or a long download can hold up."""
    if settings := service.configuration.actions:
        with service.database.begin() as session:
            labels.keep_alive(session, settings)


def follow_runs(service: Service) -> None:
    settings = service.configuration.actions
    if settings is None:
        return
    errors: list[TriageError] = []
    for errand in _errands(service, settings):
        with _kept_from_the_others(errand, errors):
            errand.look()
    errands = [errand for errand in _errands(service, settings) if errand.wanted]
    unsent = [errand for errand in errands if errand.row.sent_at is None]
    free = max(settings.runs - (len(errands) - len(unsent)), 0)
    for errand in unsent[:free]:
        with _kept_from_the_others(errand, errors):
            if not service.bells.closed:
                errand.send()
    for errand in unsent[free:]:
        errand.note(f"waiting for one of the {settings.runs} runs that actions.runs allows")
    if errors:
        raise errors[0]


@contextmanager
def _kept_from_the_others(errand: Errand, errors: list[TriageError]) -> Iterator[None]:
    try:
        yield
    except RateLimitError:
        raise
    except TriageError as error:
        errand.note(str(error))
        errors.append(error)


def _errands(service: Service, settings: ActionsSettings) -> list[Errand]:
    """The most urgent first. Surveys lead, since investigations wait to be placed by them."""
    new = select(DispatchRow).filter_by(state=State.WAITING)
    new = new.where(DispatchRow.queue.startswith(labels.PREFIX))
    new = new.outerjoin(WorkflowRunRow).where(WorkflowRunRow.id.is_(None))
    unended = select(WorkflowRunRow, DispatchRow).outerjoin(DispatchRow)
    unended = unended.where(WorkflowRunRow.ended_at.is_(None))
    order = (DispatchRow.priority.desc().nulls_first(), WorkflowRunRow.id)
    with service.database.begin() as session:
        for dispatch in session.scalars(new).all():
            label = dispatch.queue.removeprefix(labels.PREFIX)
            session.add(WorkflowRunRow(label=label, dispatch_id=dispatch.id))
            dispatch.sent = True
        rows = session.execute(unended.order_by(*order)).all()
    github = service.github()
    return [
        Errand(
            service,
            settings,
            Workflow(github, row.repository or settings.repository, settings.workflow),
            row,
            dispatch,
        )
        for row, dispatch in rows
    ]
