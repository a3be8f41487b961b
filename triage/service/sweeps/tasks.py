"""What the service does about a repository between its scheduled sweeps."""

from datetime import UTC, datetime, timedelta

from croniter import croniter
from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Stage
from triage.base.settings import Configuration
from triage.investigation.intake import source_of
from triage.service.fleet.admission import admit, waiting_for_capacity
from triage.service.runtime.limits import capacity_for
from triage.service.runtime.state import Service
from triage.service.sweeps.discovery import cursor_of, discover_issues
from triage.service.sweeps.sweeper import apply_sweep, preview_sweep, sweep
from triage.store.columns import now
from triage.store.database import read_session
from triage.store.queries.hints import hints_in, remove_hints
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.sweeps import DisabledRow
from triage.store.wakeups import Wakeup, notify

# A scheduled sweep that is not stored by then has failed, or fell while the service was down.
LATE = timedelta(minutes=30)
MOST_HINTS = 50


def schedules_in(configuration: Configuration) -> dict[str, str]:
    """The cron expression of each repository that has one."""
    sections = {name: source_of(name, None, configuration)[1] for name in configuration.served}
    return {name: each.sweep.schedule for name, each in sections.items() if each.sweep.schedule}


def on_schedule(service: Service, repository: str) -> None:
    sweep(service, repository)


def sweep_if_overdue(service: Service, repository: str) -> None:
    """The very first sweep, and one that was missed."""
    with read_session(service.database) as session:
        swept = cursor_of(session, repository).swept
    schedule = service.repository(repository)[1].sweep.schedule
    times = croniter(schedule, datetime.fromtimestamp(swept, UTC), second_at_beginning=True)
    if not swept or times.get_next(datetime) + LATE < now():
        sweep(service, repository)


def process_backlog(service: Service, repository: str) -> None:
    """Read the issues that webhooks have mentioned, and start from the backlog what now fits."""
    with read_session(service.database) as session:
        swept = cursor_of(session, repository).swept
        hints = hints_in(session, repository, MOST_HINTS)
    if swept:
        try:
            if hints:
                _follow(service, repository, hints)
        finally:
            _top_up(service, repository)
    elif hints and not service.repository(repository)[1].sweep.schedule:
        # Nobody has asked for this repository's issues to be looked after.
        with service.database.begin() as session:
            remove_hints(session, repository, hints)


def _follow(service: Service, repository: str, hints: dict[int, int]) -> None:
    discovery = discover_issues(service, repository, hints)
    with service.database.begin() as session:
        if discovery.issues:
            apply_sweep(service, session, repository, discovery)
        remove_hints(session, repository, hints)
        if len(hints) == MOST_HINTS:
            notify(session, Wakeup.BACKLOG)


def _top_up(service: Service, repository: str) -> None:
    name, section = service.repository(repository)
    source, model = (name or repository).lower(), service.configuration.model
    # Mostly there is nothing to do, and finding that out should hold up no writer.
    with read_session(service.database) as session:
        free = capacity_for(session, source, section, model).free
        retries = waiting_for_capacity(session, source, free)
        is_worth_a_plan = _may_have_work(session, repository, has_room=free > 0)
    if retries:
        with service.database.begin() as session:
            admit(session, source, capacity_for(session, source, section, model).free)
    if is_worth_a_plan and preview_sweep(service, repository, None).plan.has_work:
        with service.database.begin() as session:
            apply_sweep(service, session, repository, None)


def _may_have_work(session: Session, repository: str, *, has_room: bool) -> bool:
    """Whether something could stop or start. One query, where a plan loads every issue."""
    periods = select(DisabledRow.id).filter_by(repository=repository)
    periods = periods.outerjoin(InvestigationRow).outerjoin(AgendaRow)
    stage, is_disabled = InvestigationRow.stage, DisabledRow.enabled_at.is_(None)
    wanted = ~is_disabled & DisabledRow.has_news & stage.is_distinct_from(Stage.UPSTREAM)
    if has_room:
        over = stage.is_(None) | stage.in_((Stage.STOPPED, Stage.LANDED))
        news = DisabledRow.has_news & stage.in_((Stage.FINISHED, Stage.JOINED))
        wanted |= is_disabled & ~DisabledRow.held & (over | news)
    return session.scalar(periods.where(wanted, AgendaRow.paused.is_not(True)).limit(1)) is not None
