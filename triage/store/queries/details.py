"""Rows that an investigation's page shows besides its facts."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from triage.store.lookup import find_all
from triage.store.queries.investigations import Investigation, in_current_round
from triage.store.tables.commands import CommandRow
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow
from triage.store.tables.investigations import InvestigationRow, JobRow, RunRow


def unfinished_dispatches(session: Session, investigation: Investigation) -> Sequence[DispatchRow]:
    """Return the waiting and running job attempts of all of an investigation's tests."""
    ours = DispatchRow.investigation_id.in_([member.id for member in investigation.parts])
    return find_all(session, DispatchRow, ours, DispatchRow.state.in_(OPEN_STATES))


def latest_commands(
    session: Session, investigation: Investigation, most: int
) -> Sequence[CommandRow]:
    """Return the commands given to any of an investigation's tests, the newest first."""
    ours = CommandRow.investigation_id.in_([member.id for member in investigation.parts])
    newest = select(CommandRow).where(ours).order_by(CommandRow.id.desc())
    return session.scalars(newest.limit(most)).all()


def run_results(session: Session, row: InvestigationRow) -> Sequence[Row[*tuple[Any, ...]]]:
    """Return the current round's runs in order, without their large columns."""
    job = (RunRow.job_id, JobRow.experiment, RunRow.label)
    result = (RunRow.id, RunRow.verdict, RunRow.target, RunRow.seconds, RunRow.finished_at)
    runs = select(*job, *result).join_from(RunRow, JobRow).where(in_current_round(JobRow, [row]))
    return session.execute(runs.order_by(RunRow.id)).all()
