"""Queries by which the scheduler orders and wakes related investigations."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import IN_A_ROUND, WORKING, Event
from triage.store.tables.agenda import AgendaRow, wake
from triage.store.tables.investigations import (
    InvestigationRow,
    TestRow,
    TransitionRow,
    investigation_tests,
)


def wake_matching(session: Session, *, adopt: bool = False, **columns: object) -> None:
    """Wake the investigations whose columns have these values.

    Those that are not on the service's agenda are left alone, unless it is to `adopt` them.
    """
    matching = select(InvestigationRow.id).filter_by(**columns)
    for number in session.scalars(matching if adopt else matching.join(AgendaRow)).all():
        wake(session, number)


def first_to_repair(session: Session, row: InvestigationRow) -> int | None:
    """Return the investigation that goes first among those with this one's cause."""
    links = investigation_tests.c
    tests = select(links.test_id).where(links.investigation_id == row.id)
    unhindered = select(InvestigationRow.id).join(AgendaRow).where(AgendaRow.failures == 0)
    # A group that starts again goes on in its pull request, so the test that has that goes first.
    former_lead = unhindered.where(
        InvestigationRow.stage.in_(IN_A_ROUND),
        InvestigationRow.pull_requests.any(),
        InvestigationRow.tests.any(TestRow.id.in_(tests)),
    )
    repairing = (
        unhindered.where(InvestigationRow.cause_key == row.cause_key)
        .where(InvestigationRow.source == row.source, InvestigationRow.purpose == row.purpose)
        .join(TransitionRow, TransitionRow.investigation_id == InvestigationRow.id)
        .where(InvestigationRow.stage.in_(WORKING), TransitionRow.event == Event.DIAGNOSED)
        .where(~AgendaRow.paused)
        .group_by(InvestigationRow.id)
    )
    return (
        session.scalars(former_lead.order_by(InvestigationRow.id)).first()
        or session.scalars(repairing.order_by(func.max(TransitionRow.id))).first()
    )
