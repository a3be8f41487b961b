"""All that an investigation's page shows."""

from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.codec import digest
from triage.conversation.table import Command, fitting
from triage.investigation.intake import source_of
from triage.investigation.stages import Stage
from triage.reports import outlook, report
from triage.reports.document import Block, Paragraph
from triage.reports.machines import comparison
from triage.reports.unknowns import unknowns
from triage.settings import Configuration
from triage.store.agenda import AgendaRow
from triage.store.dispatches import OPEN, DispatchRow
from triage.store.errands import errand_of
from triage.store.landings import OfferRow, last_landing
from triage.store.reading import Standing, find, standing_of
from triage.store.threads import threads_of
from triage.upstream.policy import needs_own_words
from triage.upstream.status import status_blocks
from triage.web.views import listings, review
from triage.web.views.experiments import (
    Bisection,
    Experiment,
    Step,
    bisection_of,
    experiments_of,
    steps_of,
)
from triage.web.views.fields import Prose
from triage.web.views.overview import Entry, entry_of

# The likeliest first, and the drastic last.
_PLACES = {"lgtm": -1, "skip": 1, "pause": 2, "stop": 3, "status": 4, "help": 5}
_ON_ANYONES = ("pause", "resume", "stop", "status", "help")


@dataclass(frozen=True)
class Offer:
    """What `lgtm` would approve. Send `seen` with it, and it is refused if that has changed."""

    commit: str
    title: str
    body: str
    seen: str
    needs_own_words: bool


@dataclass(frozen=True)
class Thread:
    role: str
    repository: str
    number: int
    url: str
    is_open: bool


@dataclass(frozen=True)
class Job:
    # "waiting" or "running".
    state: str
    runner: str | None
    queue: str
    label: str | None
    since: datetime


@dataclass(frozen=True)
class Particulars:
    """What the API adds to the fields of `triage show --json`."""

    summary: Entry
    next_step: Prose | None
    unknowns: list[Prose]
    # The commands that fit its stage.
    actions: list[str]
    offer: Offer | None
    jobs: list[Job]
    threads: list[Thread]
    source: list[listings.Source]
    log: listings.Log | None
    experiments: list[Experiment]
    steps: list[Step]
    bisect: Bisection | None
    # The one that stands, then the others from the newest.
    patches: list[listings.Patch]
    # The newest first.
    commands: list[review.Command]
    reproduce: str | None
    reproduce_needs: Prose | None


@dataclass(frozen=True)
class Detail:
    standing: Standing
    particulars: Particulars
    review: review.Review
    buttons: list[Command]
    verdict: list[Block]
    next_step: Paragraph | None
    failure: list[Block]
    machines: list[Block]
    landing: list[Block]
    evidence: list[Block]


def seen_in(offer: OfferRow) -> str:
    return digest(offer.commit, offer.title, offer.body)


def _jobs(session: Session, standing: Standing) -> list[Job]:
    ours = DispatchRow.investigation_id.in_([part.id for part in standing.parts])
    rows = session.scalars(sql.select(DispatchRow).where(ours, DispatchRow.state.in_(OPEN)))
    return [Job(r.state, r.runner, r.queue, r.note, r.started_at or r.created_at) for r in rows]


def _without_lead(block: Block, lead: str) -> Block:
    """The page has a heading for it."""
    return replace(block, lead="") if isinstance(block, Paragraph) and block.lead == lead else block


def _fitting(entry: Entry, *, is_ours: bool) -> list[Command]:
    fit = fitting(entry.stage, entry.outcome, entry.paused, unheld=entry.status == "did-not-hold")
    return [command for command in fit if is_ours or command.name in _ON_ANYONES]


def detail_of(session: Session, number: int, configuration: Configuration) -> Detail:
    standing = standing_of(session, number)
    dossier, fix, entry = standing.dossier, standing.current, entry_of(session, standing.id)
    request, cause = dossier.request, dossier.cause
    tracker = request.issue.repository if request.issue else None
    section = source_of(tracker, request.repository, configuration)[1]
    served = session.get(AgendaRow, standing.id) is not None
    is_news = standing.stage == Stage.LANDED or entry.status == "reverted"
    landing = last_landing(session, standing.id) if is_news else None
    errand = errand_of(session, standing.id)
    step = outlook.next_step(standing, landing, errand, paused=entry.paused, served=served)
    fit = _fitting(entry, is_ours=request.submission is None)
    offered, offer = session.get(OfferRow, standing.id), None
    if offered and not errand and any(command.name == "lgtm" for command in fit):
        own_words = needs_own_words(request.repository or "", section.upstream)
        offer = Offer(offered.commit, offered.title, offered.body, seen_in(offered), own_words)
    buttons = [c for c in fit if offer or c.name != "lgtm"]
    buttons.sort(key=lambda command: _PLACES.get(command.name, 0))
    others = [each for each in reversed(dossier.attempts) if each is not fix]
    attempts = [fix, *others] if fix else others
    tried = report.patch_tried_on(standing) if fix else next(iter(others), None)
    steps = steps_of(session, find(session, number))
    threads = threads_of(session, standing.id)
    particulars = Particulars(
        entry,
        step.text if step else None,
        list(unknowns(standing)),
        [command.name for command in buttons],
        offer,
        _jobs(session, standing),
        [Thread(t.role, t.repository, t.number, t.url, t.is_open) for t in threads],
        listings.sources_of(dossier),
        listings.log_of(dossier.sighting),
        experiments_of(standing, tried),
        steps,
        bisection_of(standing, steps),
        [listings.patch_of(attempt, fix, standing.run_ids) for attempt in attempts],
        review.commands_of(session, standing),
        cause.command.script if cause and cause.command else None,
        report.where_to_reproduce(cause) if cause else None,
    )
    return Detail(
        standing,
        particulars,
        review.review_of(session, standing),
        buttons,
        outlook.verdict(standing, landing),
        step,
        [report.failure_place(dossier, dossier.sighting)] if dossier.sighting else [],
        [_without_lead(block, "Machines.") for block in comparison(dossier)],
        status_blocks(session, standing, section),
        list(report.provenance(standing)),
    )
