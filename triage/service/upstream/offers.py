"""Keep what `lgtm` would approve, and when it last changed."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from triage.analysis.facts.results import PatchAttempt
from triage.analysis.facts.stages import Stage
from triage.base.codec import load
from triage.base.settings import RepositorySettings
from triage.reports.pull_request import title_of
from triage.reports.upstream_text import offered_body
from triage.service.upstream.project_rules import needs_own_words
from triage.store.columns import now
from triage.store.database import Database, read_session
from triage.store.queries.investigations import load_investigation
from triage.store.tables.investigations import InvestigationRow, PatchRow, PullRequestRow
from triage.store.tables.landings import OfferRow, approved_patch, last_approval
from triage.store.tables.threads import ThreadRole, ThreadRow, thread_of

UNDER_REVIEW = (Stage.IN_REVIEW, Stage.UPSTREAM)


def published_draft(session: Session, number: int) -> tuple[ThreadRow, PullRequestRow] | None:
    """The draft as last seen, and as we last published it."""
    thread = thread_of(session, number, ThreadRole.DRAFT)
    for pull in session.get_one(InvestigationRow, number).pull_requests if thread else ():
        if thread and (pull.repository, pull.number) == (thread.repository, thread.number):
            return thread, pull
    return None


def patch_on(session: Session, thread: ThreadRow) -> PatchAttempt | None:
    """What was published there, whether or not it still has a proof."""
    number = thread.investigation_id
    draft, approval = published_draft(session, number), last_approval(session, number)
    patch = session.get(PatchRow, draft[1].patch_id) if draft else None
    # The draft may have moved on from what upstream has, or have taken a push from there.
    is_the_drafts = draft and draft[1].commit == thread.head
    sent = approval if approval and approval.thread_id == thread.id else None
    if sent and (sent.commit == thread.head or not is_the_drafts):
        patch = approved_patch(session, sent) or patch
    return load(PatchAttempt, patch.attempt) if patch else None


def renew_offer(database: Database, number: int, section: RepositorySettings) -> OfferRow | None:
    """None unless the open draft's head is the commit of the current proved patch."""
    # Writing the text takes long, and mostly changes nothing, so it holds up no writer.
    with read_session(database) as session:
        wanted, offer = _offerable(session, number, section), session.get(OfferRow, number)
    if wanted == (offer and (offer.commit, offer.title, offer.body)):
        return offer
    with database.begin() as session:
        if wanted is None:
            session.execute(delete(OfferRow).filter_by(investigation_id=number))
            return None
        commit, title, body = wanted
        offer = session.get(OfferRow, number) or OfferRow(investigation_id=number)
        if offer.commit != commit:
            offer.commit, offer.commit_at = commit, now()
        if (offer.title, offer.body) != (title, body):
            offer.title, offer.body, offer.text_at, offer.shown_at = title, body, now(), None
        session.add(offer)
    return offer


def _offerable(
    session: Session, number: int, section: RepositorySettings
) -> tuple[str, str, str] | None:
    """The commit, the title and the body."""
    in_review = session.get_one(InvestigationRow, number).stage in UNDER_REVIEW
    draft = published_draft(session, number) if in_review else None
    if not (draft and draft[0].is_open and draft[0].head == draft[1].commit):
        return None
    investigation = load_investigation(session, number)
    if investigation.fix is None or investigation.fix.id != draft[1].patch_id:
        return None
    labelled = needs_own_words(investigation.facts.request.repository, section.upstream)
    return draft[1].commit, title_of(investigation), offered_body(investigation, labelled=labelled)
