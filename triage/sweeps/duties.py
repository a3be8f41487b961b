"""What the service does about a repository between its scheduled sweeps."""

from datetime import UTC, datetime, timedelta

from croniter import croniter
from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.investigation.intake import source_of
from triage.investigation.stages import Stage
from triage.service.core import Service
from triage.settings import Configuration
from triage.store.agenda import AgendaRow
from triage.store.bells import Bell, ring
from triage.store.columns import now
from triage.store.database import reading
from triage.store.sweeps import DisabledRow
from triage.store.tables import InvestigationRow
from triage.sweeps.new_runners import admit, waiting_for_room
from triage.sweeps.news import forget, hints_in
from triage.sweeps.room import room_in
from triage.sweeps.survey import progress_in, survey_some
from triage.sweeps.sweeping import carry_out, foresee, sweep

# A scheduled sweep that is not stored by then has failed, or fell while the service was down.
LATE = timedelta(minutes=30)
MOST_HINTS = 50


def schedules_in(configuration: Configuration) -> dict[str, str]:
    """The cron expression of each repository that has one."""
    sections = {name: source_of(name, None, configuration)[1] for name in configuration.served}
    return {name: each.sweep.schedule for name, each in sections.items() if each.sweep.schedule}


def on_schedule(service: Service, repository: str) -> None:
    sweep(service, repository)


def catch_up(service: Service, repository: str) -> None:
    """The very first sweep, and one that was missed."""
    with reading(service.database) as session:
        swept = progress_in(session, repository).swept
    schedule = service.repository(repository)[1].sweep.schedule
    times = croniter(schedule, datetime.fromtimestamp(swept, UTC), second_at_beginning=True)
    if not swept or times.get_next(datetime) + LATE < now():
        sweep(service, repository)


def tend(service: Service, repository: str) -> None:
    """Read the issues that webhooks have mentioned, and start from the backlog what now fits."""
    with reading(service.database) as session:
        swept = progress_in(session, repository).swept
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
            forget(session, repository, hints)


def _follow(service: Service, repository: str, hints: dict[int, int]) -> None:
    survey = survey_some(service, repository, hints)
    with service.database.begin() as session:
        if survey.issues:
            carry_out(service, session, repository, survey)
        forget(session, repository, hints)
        if len(hints) == MOST_HINTS:
            ring(session, Bell.BACKLOG)


def _top_up(service: Service, repository: str) -> None:
    name, section = service.repository(repository)
    source, model = (name or repository).lower(), service.configuration.model
    # Mostly there is nothing to do, and finding that out should hold up no writer.
    with reading(service.database) as session:
        free = room_in(session, source, section, model).free
        retries = waiting_for_room(session, source, free)
        is_worth_a_plan = _may_have_work(session, repository, has_room=free > 0)
    if retries:
        with service.database.begin() as session:
            admit(session, source, room_in(session, source, section, model).free)
    if is_worth_a_plan and foresee(service, repository, None).plan.has_work:
        with service.database.begin() as session:
            carry_out(service, session, repository, None)


def _may_have_work(session: Session, repository: str, *, has_room: bool) -> bool:
    """Whether something could stop or start. One query, where a plan loads every issue."""
    spells = select(DisabledRow.id).filter_by(repository=repository)
    spells = spells.outerjoin(InvestigationRow).outerjoin(AgendaRow)
    stage, is_disabled = InvestigationRow.stage, DisabledRow.enabled_at.is_(None)
    wanted = ~is_disabled & DisabledRow.has_news & stage.is_distinct_from(Stage.UPSTREAM)
    if has_room:
        over = stage.is_(None) | stage.in_((Stage.STOPPED, Stage.LANDED))
        news = DisabledRow.has_news & stage.in_((Stage.FINISHED, Stage.JOINED))
        wanted |= is_disabled & ~DisabledRow.held & (over | news)
    return session.scalar(spells.where(wanted, AgendaRow.paused.is_not(True)).limit(1)) is not None
