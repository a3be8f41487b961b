"""CI's runner labels as runners of ours. One is known once a run there has described it."""

import re
from dataclasses import replace
from datetime import timedelta
from fnmatch import fnmatchcase

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from triage.fleet.machines import Machine
from triage.service_settings import ActionsSettings
from triage.store.agenda import AgendaRow, wake
from triage.store.columns import now
from triage.store.dispatches import OPEN, DispatchRow
from triage.store.marks import set_mark
from triage.store.runners import RunnerRow, announce
from triage.store.workflow_runs import WorkflowRunRow

# Of the names and queues of these runners.
PREFIX = "actions/"
# After a survey that failed. It doubles each time, up to about a day.
FIRST_PAUSE, _MOST_DOUBLINGS = timedelta(minutes=10), 7
_LABEL = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")


def allowed(settings: ActionsSettings | None, label: str | None) -> str | None:
    """The label in lower case, if jobs may be sent there. It may come from a log."""
    label = (label or "").strip().lower()
    patterns = settings.labels if settings and _LABEL.fullmatch(label) else ()
    return label if any(fnmatchcase(label, each.lower()) for each in patterns) else None


def waiting_words(label: str) -> str:
    return f"a first run on CI's {label} machines"


def being_surveyed(session: Session, label: str) -> bool:
    """Ask for a survey of an allowed label that is not known. Only its first is worth a wait."""
    if session.get(RunnerRow, PREFIX + label):
        return False
    asked = select(WorkflowRunRow).filter_by(label=label, dispatch_id=None)
    surveys = session.scalars(asked.order_by(WorkflowRunRow.id)).all()
    pause = FIRST_PAUSE * 2 ** min(len(surveys) - 1, _MOST_DOUBLINGS)
    if not surveys or (surveys[-1].ended_at and now() - surveys[-1].ended_at > pause):
        session.add(WorkflowRunRow(label=label))
    return not surveys or not (surveys[0].ended_at or surveys[0].fault)


def enlist(session: Session, label: str, machine: Machine) -> None:
    """A machine cannot claim another label than the one on which it was reached."""
    announce(session, PREFIX + label, PREFIX + label, replace(machine, labels=(label,)))
    survey_ended(session, label, None)


def survey_ended(session: Session, label: str, fault: str | None) -> None:
    trouble = {"text": f"CI's {label} machines cannot be used: {fault}"} if fault else {}
    set_mark(session, f"trouble:{PREFIX}{label}", trouble)
    waiting = select(AgendaRow.investigation_id).filter_by(waiting=waiting_words(label))
    for number in session.scalars(waiting).all():
        wake(session, number)


def keep_alive(session: Session, settings: ActionsSettings) -> None:
    """These runners send no heartbeats: only GitHub says when a run is over."""
    for pattern in settings.labels:
        if label := allowed(settings, pattern):
            being_surveyed(session, label)
    known = session.scalars(select(RunnerRow.name).where(RunnerRow.name.startswith(PREFIX)))
    names = [name for name in known if allowed(settings, name.removeprefix(PREFIX))]
    session.execute(update(RunnerRow).where(RunnerRow.name.in_(names)).values(seen_at=now()))
    theirs = update(DispatchRow).where(DispatchRow.queue.in_(names), DispatchRow.state.in_(OPEN))
    session.execute(theirs.values(heard_at=now()))
