"""Record a landing or a revert, and tell the draft."""

from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.conversation.closing import leave_threads
from triage.github.faults import UnavailableError
from triage.github.pull_requests import PullState, close_pull, update_pull
from triage.investigation.stages import NEXT, Event, Stage
from triage.reports.upstream_notes import landing_news
from triage.service.work import Work
from triage.store.agenda import wake
from triage.store.database import reading
from triage.store.dispatches import withdraw
from triage.store.investigations import move
from triage.store.landings import (
    LandingRow,
    draft_closers,
    last_approval,
    last_landing,
    void,
)
from triage.store.messages import say
from triage.store.tables import InvestigationRow
from triage.store.threads import Role, ThreadRow, nudge, thread_of
from triage.upstream.history import Arrival, arrivals, entries_since
from triage.upstream.offers import REVIEWED, patch_on

# All the landings that are being watched share one fetch.
WATCH_STALE_SECONDS = 1800


def arrivals_of(work: Work, pull: PullState, *, fresh: bool) -> list[Arrival]:
    name = work.request().repository or pull.repository
    source = work.service.clone(name, 0 if fresh else WATCH_STALE_SECONDS)
    return arrivals(pull, entries_since(source.repository, source.main, pull.created))


def record_arrivals(session: Session, thread: ThreadRow, found: list[Arrival]) -> None:
    row = session.get_one(InvestigationRow, thread.investigation_id)
    for arrival in found:
        place = {"investigation_id": row.id, "commit": arrival.commit.sha}
        landing = session.scalar(select(LandingRow).filter_by(**place))
        if landing is None:
            landing = LandingRow(**place, thread_id=thread.id, way=arrival.way)
            patch = patch_on(session, thread)
            landing.landed_at, landing.is_skip = arrival.commit.at, bool(patch and patch.is_skip)
            # What has come and gone again is nothing to a new round.
            landing.is_pending = arrival.revert is None or row.stage in REVIEWED
            session.add(landing)
            settle_landing(session, row.id)
        if arrival.revert and landing.reverted_at is None:
            landing.reverted_at, landing.reverted_by = arrival.revert.at, arrival.revert.sha
            landing.is_pending = False
            # A later fix, in a pull request of its own, is not undone by this one's revert.
            if (approval := last_approval(session, row.id)) and approval.thread_id == thread.id:
                void(approval, "it was reverted")
            if last_landing(session, row.id) is landing:
                _move(session, row, Event.REVERTED, f"by {arrival.revert.sha[:10]}")


def settle_landing(session: Session, number: int) -> None:
    """Make the stage agree with a landing. A round that is under way comes to its end first."""
    landing, row = last_landing(session, number), session.get_one(InvestigationRow, number)
    if landing is None or not landing.is_pending:
        return
    if _move(session, row, Event.LANDED, f"as {landing.commit[:10]} ({landing.way})"):
        leave_threads(session, number)
        wake(session, number)
    landing.is_pending = row.stage != Stage.LANDED


def _move(session: Session, row: InvestigationRow, event: Event, reason: str) -> bool:
    if (Stage(row.stage), event) not in NEXT:
        return False
    withdraw(session, row.id, event)
    move(session, row, event, reason, "triage")
    return True


def tell_draft(work: Work) -> None:
    """Close it after a landing, and open it again once there is something to review."""
    database = work.service.database
    with reading(database) as session:
        landing, draft = last_landing(session, work.id), thread_of(session, work.id, Role.DRAFT)
    if landing is None or landing.is_pending or draft is None:
        return
    state = "reverted" if landing.reverted_at else "not-held" if landing.held is False else "landed"
    stage = work.row().stage
    if stage in (Stage.PROVED, Stage.IN_REVIEW):
        _reopen(work, draft)
    if landing.told == state:
        return
    if stage == Stage.LANDED and draft.is_open and landing.told is None:
        with database.begin() as session:
            session.get_one(LandingRow, landing.id).closed_draft = True
        close_pull(work.service.github(), draft.repository, draft.number)
    with database.begin() as session:
        stored, thread = (
            session.get_one(LandingRow, landing.id),
            session.get_one(ThreadRow, draft.id),
        )
        if stage == Stage.LANDED and stored.closed_draft and stored.told is None:
            thread.is_open = False
        stored.told = state
        text = landing_news(landing, state)
        say(session, f"landing:{landing.id}:{state}", draft.repository, draft.number, text)
        row = session.get_one(InvestigationRow, work.id)
        if state == "reverted" and row.stage == Stage.IN_REVIEW and not thread.is_open:
            move(session, row, Event.STOPPED, "it was reverted, and the draft is closed", "triage")


def _reopen(work: Work, draft: ThreadRow) -> None:
    """Only what we closed: a person's close stands."""
    with reading(work.service.database) as session:
        if not draft_closers(session, work.id):
            return
    is_open = False
    # Its branch may be gone.
    with suppress(UnavailableError):
        update_pull(work.service.github(), draft.repository, draft.number, state="open")
        is_open = True
    with work.service.database.begin() as session:
        for landing in draft_closers(session, work.id):
            landing.closed_draft = False
        thread = session.get_one(ThreadRow, draft.id)
        thread.is_open = is_open
        nudge(session, thread)
