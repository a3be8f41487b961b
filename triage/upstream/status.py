"""This package's part of the status comment, from what is stored."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from triage.investigation.stages import Stage
from triage.reports import upstream_notes, upstream_status
from triage.reports.document import Block
from triage.settings import RepositorySettings
from triage.store.landings import CiRow, OfferRow, jobs_at_head, last_approval, last_landing
from triage.store.reading import Standing
from triage.store.threads import Role, ThreadRow, threads_of
from triage.upstream.offers import patch_on
from triage.upstream.policy import needs_own_words, platforms_of
from triage.upstream.scope import meant_to_fix


def status_blocks(session: Session, standing: Standing, section: RepositorySettings) -> list[Block]:
    blocks: list[Block] = []
    landing, approval = last_landing(session, standing.id), last_approval(session, standing.id)
    threads, offer = threads_of(session, standing.id), session.get(OfferRow, standing.id)
    if landing:
        blocks += upstream_notes.landing_blocks(landing)
    if approval and not (
        approval.voided_at and landing and landing.thread_id == approval.thread_id
    ):
        thread = next((one for one in threads if one.id == approval.thread_id), None)
        blocks += upstream_status.approval_blocks(approval, thread, offer)
    for thread in threads:
        blocks += _ci(session, standing, thread)
    repository = standing.dossier.request.repository
    in_review = standing.stage in (Stage.IN_REVIEW, Stage.UPSTREAM)
    if in_review and offer and repository and not upstream_status.is_approved(approval, offer):
        own_words = needs_own_words(repository, section.upstream)
        blocks += upstream_status.offer_blocks(offer, repository, own_words=own_words)
    return blocks


def _ci(session: Session, standing: Standing, thread: ThreadRow) -> Iterator[Block]:
    state = session.get(CiRow, thread.id)
    if state is None or state.commit != thread.head or not thread.is_open:
        return
    jobs, is_upstream = jobs_at_head(session, thread), thread.role == Role.UPSTREAM
    # Many review repositories run no CI at all.
    if not (jobs or state.pending or state.needs_approval or is_upstream):
        return
    yield from upstream_status.ci_blocks(thread, state, jobs)
    for dossier in meant_to_fix(standing, patch_on(session, thread)):
        for platform in platforms_of(dossier.request):
            there = [j for j in jobs if j.sightings and platform in j.sightings["platforms"]]
            if there or is_upstream:
                yield upstream_status.sighting_block(dossier.test_name or "", platform, there)
