"""What the steps of an investigation work with."""

from dataclasses import dataclass

from triage.case import Case
from triage.drafts import Drafts
from triage.investigation.dossier import Dossier
from triage.jobs.spec import Bench, Workplace
from triage.settings import ModelSettings
from triage.store.database import Database


@dataclass(frozen=True)
class Context:
    id: int
    database: Database
    workplace: Workplace
    drafts: Drafts
    bench: Bench
    model: ModelSettings
    # Why a stranger's or a model's code may not run here, if it may not.
    unsafe: str | None
    # Completes "the runs are made", if not as the round's own were. Those then prove nothing here.
    moved: str | None = None

    def case(self, dossier: Dossier) -> Case:
        assert dossier.target is not None
        expected = dossier.sighting.expected if dossier.sighting else None
        return Case(dossier.target.plain, expected, self.workplace, self.drafts, self.bench)
