"""Keep a sweep's investigations within its limits when a new runner suits hundreds of them."""

from sqlalchemy.orm import Session

from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.limits import SWEEP_ACTOR, capacity_for
from triage.store.queries.capacity import FOR_ANOTHER_RUNNER, last_queued_by, waiting_for_capacity
from triage.store.tables.agenda import wake
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.runners import RunnerWaitRow, clear_runner_wait

# `admit` wakes it sooner, but only in a repository that the service serves.
RECHECK_SECONDS = 3600


def must_wait_for_capacity(ctx: ReconcileContext) -> bool:
    """Return whether a cross-check must wait. If not, the investigation now counts as in flight."""
    section, model = ctx.section, ctx.service.configuration.model
    with ctx.service.database.begin() as session:
        row, wait = session.get_one(InvestigationRow, ctx.id), session.get(RunnerWaitRow, ctx.id)
        # One that has not waited is still finishing its round.
        if wait is None or row.outcome not in FOR_ANOTHER_RUNNER:
            return False
        if last_queued_by(session, row.id) != SWEEP_ACTOR:
            return False
        if capacity_for(session, row.source, section, model).free:
            clear_runner_wait(session, row.id)
            return False
        wait.lacks_room = True
    ctx.recheck_in(RECHECK_SECONDS)
    return True


def admit(session: Session, source: str, most: int) -> None:
    """Wake up to `most` of the investigations that wait for capacity."""
    for number in waiting_for_capacity(session, source, most):
        clear_runner_wait(session, number)
        wake(session, number)
