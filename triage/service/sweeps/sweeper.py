"""A sweep: look, plan, and then apply the plan in the same transaction."""

import logging
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Stage
from triage.service.runtime.controls import stop_group
from triage.service.runtime.limits import SWEEP_ACTOR
from triage.service.runtime.requests import request_investigation, request_new_round
from triage.service.runtime.state import Service
from triage.service.runtime.thread_state import request_thread_update
from triage.service.sweeps.batches import release
from triage.service.sweeps.discovery import Discovery, discover_all
from triage.service.sweeps.inventory import Inventory
from triage.service.sweeps.plan import SweepCandidate, SweepPlan, plan_for
from triage.service.upstream.after_landing import record_disabled_again
from triage.store.columns import now
from triage.store.database import read_session
from triage.store.tables.agenda import REQUESTED_PRIORITY
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.sweeps import DisabledRow, SweepRow
from triage.store.tables.threads import mark_thread_changed

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    repository: str
    survey: Discovery
    plan: SweepPlan
    disabled: list[DisabledRow]
    # The spells that began and ended since the last look.
    added: list[DisabledRow]
    ended: list[DisabledRow]
    # Open disable issues that name no test, such as those for a whole job.
    passed_over: list[int]
    # The places of skips that cover no test that can be named, or whose issue is gone.
    skips_passed_over: list[str]
    dry_run: bool = False


def sweep(
    service: Service, repository: str, *, dry_run: bool = False, approver: str | None = None
) -> Sweep:
    """With an `approver`, a batch that would wait for a person is let through."""
    repository = repository.lower()
    survey = discover_all(service, repository, dry_run=dry_run)
    if dry_run:
        return preview_sweep(service, repository, survey, approver)
    with service.database.begin() as session:
        done = apply_sweep(service, session, repository, survey, approver)
        figures = {"found": len(done.disabled), "started": len(done.plan.starts)}
        figures["held"] = len(done.plan.held)
        session.add(SweepRow(repository=repository, **figures))
    _log.info("swept", extra={"repository": repository, **figures})
    return done


def preview_sweep(
    service: Service, repository: str, survey: Discovery | None, approver: str | None = None
) -> Sweep:
    with read_session(service.database) as session, session.no_autoflush:
        planned = _planned(service, _ledger(service, session, repository), survey, approver)
    return replace(planned, dry_run=True)


def apply_sweep(
    service: Service,
    session: Session,
    repository: str,
    survey: Discovery | None,
    approver: str | None = None,
) -> Sweep:
    """Writers take turns, so a sweep that overlaps another plans from what that one started."""
    ledger = _ledger(service, session, repository)
    planned = _planned(service, ledger, survey, approver)
    ledger.save()
    _apply(service, ledger, planned.plan)
    return planned


def _ledger(service: Service, session: Session, repository: str) -> Inventory:
    return Inventory(session, repository, (service.repository(repository)[0] or repository).lower())


def _planned(
    service: Service, ledger: Inventory, survey: Discovery | None, approver: str | None
) -> Sweep:
    section = service.repository(ledger.repository)[1]
    if survey:
        ledger.take(survey, section.sweep.batch)
    if approver:
        release(ledger.rows, approver)
    plan, disabled = plan_for(ledger, service.configuration, section), ledger.disabled
    idle = ledger.issues.keys() - {row.number for row in disabled}
    passed_over = sorted(number for number in idle if ledger.issues[number].disables)
    skips = survey.scan.skips if survey and survey.scan else ()
    places = [skip.place for skip in skips if skip.number in idle]
    changes = (disabled, ledger.added, ledger.ended, passed_over, places)
    return Sweep(ledger.repository, survey or Discovery(now()), plan, *changes)


def _apply(service: Service, ledger: Inventory, plan: SweepPlan) -> None:
    session = ledger.session
    for row, number in plan.links:
        row.investigation_id, row.held = number, False
    for row in (*plan.settled, *plan.endings.settled):
        row.has_news = False
    for thread in plan.endings.to_look_at:
        mark_thread_changed(session, thread)
    for ending in plan.endings.stops:
        lead = session.get_one(InvestigationRow, ending.investigation)
        stop_group(session, lead, ending.reason, SWEEP_ACTOR)
    for refutation in plan.refutations:
        refutation.row.refutes_id, issue = refutation.landing, ledger.issue(refutation.row.number)
        record_disabled_again(session, refutation.investigation, (issue and issue.url) or "")
    for candidate in plan.starts:
        _start(service, ledger, candidate)


def _start(service: Service, ledger: Inventory, candidate: SweepCandidate) -> None:
    session, row, reason = ledger.session, candidate.row, candidate.reason
    priority = min(max(candidate.value.points, 1), REQUESTED_PRIORITY - 1)
    row.has_news = False
    if candidate.again:
        row.retries += 1
        again = session.get_one(InvestigationRow, candidate.again)
        if again.stage == Stage.STOPPED:
            request_thread_update(session, again)
        request_new_round(session, again, reason, SWEEP_ACTOR, priority)
    elif issue := ledger.issue(row.number):
        started = request_investigation(
            service, session, issue, candidate.test, reason, SWEEP_ACTOR, priority
        )
        row.investigation_id = started.id
