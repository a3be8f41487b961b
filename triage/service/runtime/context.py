"""State shared by the phases of one reconcile pass."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

from triage.analysis.facts.results import Request
from triage.analysis.facts.stages import Stage
from triage.base.scratch_repository import ScratchRepository
from triage.base.settings import RepositorySettings
from triage.investigation.intake import SourceRepository
from triage.service.runtime.state import Service, Waiting
from triage.store.database import read_session
from triage.store.queries.investigations import Investigation, load_investigation, request_of
from triage.store.tables.agenda import is_paused
from triage.store.tables.investigations import InvestigationRow


@dataclass
class ReconcileContext:
    """The investigation that is being reconciled.

    The methods read afresh at each call, since an earlier phase may have changed things.
    """

    service: Service
    id: int
    cleanups: ExitStack
    # The seconds after which phases want another pass.
    recheck_delays: list[float] = field(default_factory=list)
    # What this pass has had to wait for so far.
    waiting: str | None = None

    def row(self) -> InvestigationRow:
        with read_session(self.service.database) as session:
            return session.get_one(InvestigationRow, self.id)

    def request(self) -> Request:
        with read_session(self.service.database) as session:
            return request_of(session, session.get_one(InvestigationRow, self.id))

    def investigation(self) -> Investigation:
        with read_session(self.service.database) as session:
            return load_investigation(session, self.id)

    @cached_property
    def section(self) -> RepositorySettings:
        return self.service.section_for(self.request())

    @property
    def review_repo(self) -> str | None:
        """The repository that drafts go to. None if nothing may be written to GitHub."""
        return self.section.review_repo if self.section.publish else None

    @cached_property
    def source(self) -> SourceRepository:
        return self.service.source_for(self.request())

    @cached_property
    def scratch(self) -> ScratchRepository:
        return self.cleanups.enter_context(ScratchRepository.temporary(self.source.repository))

    def check_active(self) -> None:
        """Raise Waiting after a pause or a stop. Call it before what those prevent, as a push."""
        with read_session(self.service.database) as session:
            stopped = session.get_one(InvestigationRow, self.id).stage == Stage.STOPPED
            if stopped or is_paused(session, self.id):
                raise Waiting(None)
        if self.service.wakeups.closed:
            raise Waiting("the service to start again", 0)

    def recheck_in(self, seconds: float) -> None:
        """Ask for another pass after that long at the latest."""
        self.recheck_delays.append(seconds)
