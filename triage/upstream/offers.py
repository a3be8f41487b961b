"""Keep what `lgtm` would approve, and when it last changed."""

from sqlalchemy.orm import Session

from triage.investigation.stages import Stage
from triage.reports.pull_request import title_of
from triage.reports.upstream_text import offered_body
from triage.settings import RepositorySettings
from triage.store.columns import now
from triage.store.landings import OfferRow
from triage.store.reading import standing_of
from triage.store.tables import InvestigationRow, PullRequestRow
from triage.store.threads import Role, ThreadRow, thread_of
from triage.upstream.policy import needs_own_words

REVIEWED = (Stage.IN_REVIEW, Stage.UPSTREAM)


def draft_of(session: Session, number: int) -> tuple[ThreadRow, PullRequestRow] | None:
    """The draft as last seen, and as we last published it."""
    thread = thread_of(session, number, Role.DRAFT)
    for pull in session.get_one(InvestigationRow, number).pull_requests if thread else ():
        if thread and (pull.repository, pull.number) == (thread.repository, thread.number):
            return thread, pull
    return None


def renew_offer(session: Session, number: int, section: RepositorySettings) -> OfferRow | None:
    """None unless the open draft's head is the commit of the current proved patch."""
    row, offer = session.get_one(InvestigationRow, number), session.get(OfferRow, number)
    draft = draft_of(session, number) if row.stage in REVIEWED else None
    if draft and draft[0].is_open and draft[0].head == draft[1].commit:
        standing = standing_of(session, number)
        if standing.fix and standing.fix.id == draft[1].patch_id:
            labelled = needs_own_words(standing.dossier.request.repository, section.upstream)
            text = title_of(standing), offered_body(standing, labelled=labelled)
            offer = offer or OfferRow(investigation_id=number)
            if offer.commit != draft[1].commit:
                offer.commit, offer.commit_at = draft[1].commit, now()
            if (offer.title, offer.body) != text:
                (offer.title, offer.body), offer.text_at = text, now()
            session.add(offer)
            return offer
    if offer:
        session.delete(offer)
    return None
