"""The agenda: when each investigation is next due to be reconciled, and what holds it up."""

from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.base.clock import now
from triage.store.columns import Table
from triage.store.wakeups import Wakeup, notify

# A sweep's own priorities lie below this: someone is waiting for the answer.
REQUESTED_PRIORITY = 1000


class AgendaRow(Table):
    """An investigation's entry. The service leaves alone those that have none."""

    __tablename__ = "agenda"
    investigation_id: Mapped[int] = mapped_column(
        sql.ForeignKey("investigations.id"), primary_key=True
    )
    # The highest goes first.
    priority: Mapped[int] = mapped_column(default=0)
    paused: Mapped[bool] = mapped_column(default=False)
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    # Counts the calls to `wake`, so that one which comes during a reconcile is not lost.
    wakes: Mapped[int] = mapped_column(default=0)
    # Completes "waiting for ...".
    waiting: Mapped[str | None]
    # The error that ended the last reconcile, and how many in a row have ended in one.
    trouble: Mapped[str | None]
    failures: Mapped[int] = mapped_column(default=0)


def agenda_entry(session: Session, number: int) -> AgendaRow:
    """Return an investigation's entry, adding one if it has none."""
    entry = session.get(AgendaRow, number)
    if entry is None:
        session.add(entry := AgendaRow(investigation_id=number))
        session.flush()
    return entry


def wake(session: Session, number: int, priority: int = 0) -> None:
    """Make an investigation due now. Call it in the transaction that stores the news."""
    entry = agenda_entry(session, number)
    entry.due_at, entry.wakes = min(entry.due_at or now(), now()), entry.wakes + 1
    entry.priority = max(entry.priority, priority)
    notify(session, Wakeup.AGENDA, entry)


def due_entries(
    session: Session, only: int | None = None, most: int | None = None
) -> list[AgendaRow]:
    """Return the entries that are due, or `only` that investigation's, the most urgent first."""
    due = sql.select(AgendaRow).where(AgendaRow.due_at <= now())
    if only is not None:
        due = due.filter_by(investigation_id=only)
    # Older ones first, so that work is finished before more is begun.
    order = (AgendaRow.priority.desc(), AgendaRow.investigation_id)
    return list(session.scalars(due.order_by(*order).limit(most)))


def is_paused(session: Session, number: int) -> bool:
    return bool(session.scalar(sql.select(AgendaRow.paused).filter_by(investigation_id=number)))
