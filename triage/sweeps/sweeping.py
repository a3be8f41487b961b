"""A sweep: look, plan, and then apply the plan in the same transaction."""

import logging
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from triage.conversation.closing import match_threads_to
from triage.conversation.controls import give_up
from triage.investigation.stages import Stage
from triage.service.core import Service
from triage.service.requests import ask_again, ask_for
from triage.store.agenda import ASKED_FOR
from triage.store.columns import now
from triage.store.database import reading
from triage.store.sweeps import DisabledRow, SweepRow
from triage.store.tables import InvestigationRow
from triage.store.threads import nudge
from triage.sweeps.holds import release
from triage.sweeps.ledger import Ledger
from triage.sweeps.plan import Candidate, Plan, plan_for
from triage.sweeps.room import ACTOR
from triage.sweeps.survey import Survey, survey_all
from triage.upstream.holding import disabled_again

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    repository: str
    survey: Survey
    plan: Plan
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
    survey = survey_all(service, repository, dry_run=dry_run)
    if dry_run:
        return foresee(service, repository, survey, approver)
    with service.database.begin() as session:
        done = carry_out(service, session, repository, survey, approver)
        figures = {"found": len(done.disabled), "started": len(done.plan.starts)}
        figures["held"] = len(done.plan.held)
        session.add(SweepRow(repository=repository, **figures))
    _log.info("swept", extra={"repository": repository, **figures})
    return done


def foresee(
    service: Service, repository: str, survey: Survey | None, approver: str | None = None
) -> Sweep:
    with reading(service.database) as session, session.no_autoflush:
        planned = _planned(service, _ledger(service, session, repository), survey, approver)
    return replace(planned, dry_run=True)


def carry_out(
    service: Service,
    session: Session,
    repository: str,
    survey: Survey | None,
    approver: str | None = None,
) -> Sweep:
    """Writers take turns, so a sweep that overlaps another plans from what that one started."""
    ledger = _ledger(service, session, repository)
    planned = _planned(service, ledger, survey, approver)
    ledger.save()
    _apply(service, ledger, planned.plan)
    return planned


def _ledger(service: Service, session: Session, repository: str) -> Ledger:
    return Ledger(session, repository, (service.repository(repository)[0] or repository).lower())


def _planned(
    service: Service, ledger: Ledger, survey: Survey | None, approver: str | None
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
    return Sweep(ledger.repository, survey or Survey(now()), plan, *changes)


def _apply(service: Service, ledger: Ledger, plan: Plan) -> None:
    session = ledger.session
    for row, number in plan.links:
        row.investigation_id, row.held = number, False
    for row in (*plan.settled, *plan.endings.settled):
        row.has_news = False
    for thread in plan.endings.to_look_at:
        nudge(session, thread)
    for ending in plan.endings.stops:
        lead = session.get_one(InvestigationRow, ending.investigation)
        give_up(session, lead, ending.reason, ACTOR)
    for refutation in plan.refutations:
        refutation.row.refutes_id, issue = refutation.landing, ledger.issue(refutation.row.number)
        disabled_again(session, refutation.investigation, (issue and issue.url) or "")
    for candidate in plan.starts:
        _start(service, ledger, candidate)


def _start(service: Service, ledger: Ledger, candidate: Candidate) -> None:
    session, row, reason = ledger.session, candidate.row, candidate.reason
    priority = min(max(candidate.value.points, 1), ASKED_FOR - 1)
    row.has_news = False
    if candidate.again:
        row.retries += 1
        again = session.get_one(InvestigationRow, candidate.again)
        if again.stage == Stage.STOPPED:
            match_threads_to(session, again)
        ask_again(session, again, reason, ACTOR, priority)
    elif issue := ledger.issue(row.number):
        started = ask_for(service, session, issue, candidate.test, reason, ACTOR, priority)
        row.investigation_id = started.id
