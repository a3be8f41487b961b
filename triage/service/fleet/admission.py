"""A new runner may suit hundreds of investigations. Those of a sweep take turns, in its limits."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Event, Stage
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.limits import FOR_ANOTHER_RUNNER, SWEEP_ACTOR, capacity_for
from triage.store.tables.agenda import AgendaRow, wake
from triage.store.tables.investigations import InvestigationRow, TransitionRow
from triage.store.tables.runners import RunnerWaitRow, clear_runner_wait

# `admit` comes sooner, but only in a repository that the service looks after.
RECHECK_SECONDS = 3600


def must_wait_for_capacity(ctx: ReconcileContext) -> bool:
    """Call it when there is a runner to try. Unless it must wait, it now counts as in flight."""
    section, model = ctx.section, ctx.service.configuration.model
    with ctx.service.database.begin() as session:
        row, want = session.get_one(InvestigationRow, ctx.id), session.get(RunnerWaitRow, ctx.id)
        # One that has not waited is still finishing its round.
        if want is None or row.outcome not in FOR_ANOTHER_RUNNER or not _is_a_sweeps(session, row):
            return False
        if capacity_for(session, row.source, section, model).free:
            clear_runner_wait(session, row.id)
            return False
        want.lacks_room = True
    ctx.recheck_in(RECHECK_SECONDS)
    return True


def _is_a_sweeps(session: Session, row: InvestigationRow) -> bool:
    askers = select(TransitionRow.actor).filter_by(investigation_id=row.id, event=Event.QUEUED)
    return session.scalars(askers.order_by(TransitionRow.id.desc())).first() == SWEEP_ACTOR


def waiting_for_capacity(session: Session, source: str, most: int) -> list[int]:
    """The most valuable first."""
    own = select(InvestigationRow.id).filter_by(source=source, stage=Stage.FINISHED)
    waiting = (
        own.join(AgendaRow).join(RunnerWaitRow).where(RunnerWaitRow.lacks_room, ~AgendaRow.paused)
    )
    order = (AgendaRow.priority.desc(), InvestigationRow.id)
    return list(session.scalars(waiting.order_by(*order).limit(most)))


def admit(session: Session, source: str, most: int) -> None:
    for number in waiting_for_capacity(session, source, most):
        clear_runner_wait(session, number)
        wake(session, number)
