"""Queries on the state of the service itself, for /metrics and the dashboard's notices."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from triage.store.tables.agenda import AgendaRow
from triage.store.tables.commands import CommandRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.messages import MessageRow
from triage.store.tables.sweeps import SweepRow


@dataclass(frozen=True)
class Backlog:
    """The work that the service has yet to get through."""

    earliest_due: datetime | None
    failing_investigations: int
    unsent_comments: int
    unanswered_commands: int


def backlog_of(session: Session) -> Backlog:
    def count(condition: ColumnElement[bool]) -> int:
        return session.scalar(select(func.count()).where(condition)) or 0

    return Backlog(
        session.scalar(select(func.min(AgendaRow.due_at))),
        count(AgendaRow.failures > 0),
        count(MessageRow.unsent.is_(True)),
        count(CommandRow.answered_at.is_(None)),
    )


def stage_counts(session: Session) -> list[tuple[str, str, int]]:
    """Return each stage and outcome ("none" for no outcome), with its number of investigations."""
    state = (InvestigationRow.stage, InvestigationRow.outcome)
    counted = select(*state, func.count()).filter_by(purpose="investigate").group_by(*state)
    return [(stage, outcome or "none", n) for stage, outcome, n in session.execute(counted)]


def last_sweeps(session: Session) -> dict[str, datetime]:
    """Return when each repository was last swept."""
    latest = select(func.max(SweepRow.id)).group_by(SweepRow.repository)
    sweeps = select(SweepRow.repository, SweepRow.at).where(SweepRow.id.in_(latest))
    return dict(session.execute(sweeps).all())
