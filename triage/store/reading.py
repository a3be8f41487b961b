"""Read investigations back."""

import zlib
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from triage.codec import load
from triage.errors import InputError
from triage.investigation.dossier import Attempt, Dossier, Request
from triage.investigation.stages import Stage
from triage.store.investigations import members_of
from triage.store.tables import (
    FactRow,
    FailureRow,
    InvestigationRow,
    JobRow,
    ModelUseRow,
    PatchRow,
    RunRow,
    TransitionRow,
)


@dataclass(frozen=True)
class Part:
    """One test's share of an investigation."""

    id: int
    dossier: Dossier


@dataclass(frozen=True)
class Standing:
    """An investigation as it stands, with all that a report needs."""

    id: int
    stage: Stage
    outcome: str | None
    # The test that was asked about, then those that share its cause.
    parts: tuple[Part, ...]
    runs: int
    runner_seconds: float
    # The stored run behind each trial key.
    run_ids: dict[str, int]
    model_uses: tuple[ModelUseRow, ...]
    transitions: tuple[TransitionRow, ...]
    pull_request: str | None
    updated_at: datetime

    @property
    def dossier(self) -> Dossier:
        return self.parts[0].dossier

    @property
    def newest_fix(self) -> Dossier | None:
        """Whose patch stands for all parts: each one that joins proves its own for them all."""
        fixed = (part.dossier for part in self.parts if part.dossier.fix)
        return max(fixed, key=lambda d: (d.fix and d.fix.id) or 0, default=None)

    @property
    def fix(self) -> Attempt | None:
        return self.newest_fix.fix if self.newest_fix else None


def dossier_of(session: Session, row: InvestigationRow) -> Dossier:
    place = {"investigation_id": row.id, "round": row.round}
    parts = {fact.name: fact.value for fact in session.scalars(select(FactRow).filter_by(**place))}
    if failure := session.get(FailureRow, (row.id, row.round)):
        parts["sighting"] = failure.sighting
    patches = session.scalars(select(PatchRow).filter_by(**place).order_by(PatchRow.id))
    attempts = (replace(load(Attempt, patch.attempt), id=patch.id) for patch in patches)
    return replace(load(Dossier, parts), attempts=tuple(attempts))


def request_of(session: Session, row: InvestigationRow) -> Request:
    return load(Request, session.get_one(FactRow, (row.id, row.round, "request")).value)


def find(session: Session, number: int) -> InvestigationRow:
    row = session.get(InvestigationRow, number) if 0 < number < 2**31 else None
    if row is None:
        raise InputError(f"there is no investigation {number}; `triage list` shows the ids")
    return row


def runs_of(row: InvestigationRow) -> Select[RunRow]:
    in_round = (JobRow.investigation_id == row.id, JobRow.round == row.round)
    return select(RunRow).join(JobRow).where(*in_round).order_by(RunRow.id)


def cost_of(session: Session, row: InvestigationRow) -> tuple[int, float]:
    """The runs that this round made, and their seconds."""
    made = runs_of(row).subquery()
    count, seconds = session.execute(select(func.count(), func.sum(made.c.seconds))).one()
    return count, seconds or 0.0


def standing_of(session: Session, number: int) -> Standing:
    asked = find(session, number)
    lead = session.get_one(InvestigationRow, asked.joined_id or asked.id)
    rows = [asked, *(row for row in (lead, *members_of(session, lead)) if row is not asked)]
    ids, costs = [row.id for row in rows], [cost_of(session, row) for row in rows]
    alike = (RunRow.setup.in_({row.setup for row in rows}), RunRow.target.in_(_targets(rows)))
    uses = select(ModelUseRow).where(ModelUseRow.investigation_id.in_(ids))
    moves = select(TransitionRow).where(TransitionRow.investigation_id.in_(ids))
    return Standing(
        lead.id,
        Stage(lead.stage),
        lead.outcome,
        tuple(Part(row.id, dossier_of(session, row)) for row in rows),
        sum(count for count, _ in costs),
        sum(seconds for _, seconds in costs),
        dict(session.execute(select(RunRow.key, RunRow.id).where(*alike)).all()),
        tuple(session.scalars(uses.order_by(ModelUseRow.id))),
        tuple(session.scalars(moves.order_by(TransitionRow.id))),
        lead.pull_requests[-1].url if lead.pull_requests else None,
        max(row.updated_at for row in rows),
    )


def _targets(rows: list[InvestigationRow]) -> Select[str]:
    made = select(RunRow.target).join(JobRow)
    return made.where(JobRow.investigation_id.in_([row.id for row in rows])).distinct()


def listed(session: Session) -> list[InvestigationRow]:
    """Investigations that stand on their own, oldest first."""
    own = select(InvestigationRow).filter_by(purpose="investigate", joined_id=None)
    return list(session.scalars(own.order_by(InvestigationRow.id)))


def output_of(session: Session, number: int) -> str:
    run = session.get(RunRow, number) if 0 < number < 2**31 else None
    if run is None:
        raise InputError(f"there is no run {number}; `triage show ID --runs` lists them")
    return zlib.decompress(run.compressed_output).decode()
