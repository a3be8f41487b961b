"""Queries for investigations that share a cause."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.results import Request
from triage.analysis.facts.stages import Stage
from triage.store.queries.investigations import facts_of
from triage.store.queries.transitions import WAITING, members_of
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.landings import may_yet_land

_SETTLED = (Stage.FINISHED, Stage.PROVED, Stage.IN_REVIEW)


def settled_group_ids(session: Session, own: InvestigationRow) -> tuple[int, ...]:
    """Return the first settled investigation of this cause, source and set-up, and its members."""
    if own.cause_key is None or own.purpose != "investigate":
        return ()
    same = {name: getattr(own, name) for name in ("cause_key", "source", "purpose")}
    alike = select(InvestigationRow).filter_by(**same, joined_id=None)
    # What follows the hyphen only keeps the runs of --again apart.
    alike = alike.where(InvestigationRow.setup.startswith(own.setup.partition("-")[0]))
    settled = alike.where(InvestigationRow.stage.in_(_SETTLED)).order_by(InvestigationRow.id)
    # What lands would close the group's work without this test's part of the patch.
    leads = (row for row in session.scalars(settled).all() if not may_yet_land(session, row.id))
    lead = next(leads, None)
    return () if lead is None else (lead.id, *(row.id for row in members_of(session, lead)))


def first_waiting_request(session: Session, source: str) -> Request | None:
    """Return the request of a test whose group has started again, and which has yet to follow."""
    rows = select(InvestigationRow).filter_by(source=source, inputs=WAITING)
    row = session.scalars(rows.order_by(InvestigationRow.id)).first()
    return facts_of(session, row).request if row else None
