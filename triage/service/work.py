"""One look at one investigation: what its phases work with."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

from triage.drafts import Drafts
from triage.investigation.dossier import Request
from triage.investigation.intake import Source
from triage.investigation.stages import Stage
from triage.service.core import Service, Waiting
from triage.settings import RepositorySettings
from triage.store.agenda import is_paused
from triage.store.database import reading
from triage.store.reading import Standing, request_of, standing_of
from triage.store.tables import InvestigationRow


@dataclass
class Work:
    """The methods read afresh at each call, since an earlier phase may have changed things."""

    service: Service
    id: int
    cleanups: ExitStack
    # The seconds after which phases want another look.
    reminders: list[float] = field(default_factory=list)
    # What this look has had to wait for so far.
    waiting: str | None = None

    def row(self) -> InvestigationRow:
        with reading(self.service.database) as session:
            return session.get_one(InvestigationRow, self.id)

    def request(self) -> Request:
        with reading(self.service.database) as session:
            return request_of(session, session.get_one(InvestigationRow, self.id))

    def standing(self) -> Standing:
        with reading(self.service.database) as session:
            return standing_of(session, self.id)

    @cached_property
    def section(self) -> RepositorySettings:
        return self.service.section_for(self.request())

    @property
    def review_repo(self) -> str | None:
        """Where drafts go. None if nothing may be written to GitHub."""
        return self.section.review_repo if self.section.publish else None

    @cached_property
    def source(self) -> Source:
        return self.service.source_for(self.request())

    @cached_property
    def drafts(self) -> Drafts:
        return self.cleanups.enter_context(Drafts.temporary(self.source.repository))

    def check_active(self) -> None:
        """Call it before anything that a pause or a stop must prevent, such as a push."""
        with reading(self.service.database) as session:
            stopped = session.get_one(InvestigationRow, self.id).stage == Stage.STOPPED
            if stopped or is_paused(session, self.id):
                raise Waiting(None)
        if self.service.bells.closed:
            raise Waiting("the service to start again", 0)

    def look_again_in(self, seconds: float) -> None:
        self.reminders.append(seconds)
