"""Which waiting jobs a queue should be given next."""

from collections import Counter

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.jobs.machines import ACTIONS, LOCAL, Placement
from triage.service.fleet.offers import can_take
from triage.store.columns import now
from triage.store.tables.dispatches import DispatchRow, DispatchState
from triage.store.tables.runners import all_runners

# A short queue keeps the order in our hands, and shows a runner few tokens that are not its own.
TICKETS_PER_RUNNER = 2


def next_to_send(session: Session, local: bool) -> list[DispatchRow]:
    """For the service's own runner, or for all the others that listen to a queue."""
    runners = [runner for runner in all_runners(session) if not runner.away]
    sizes = Counter(r.queue for r in runners if not r.queue.startswith(ACTIONS))
    waiting = (
        select(DispatchRow)
        .filter_by(state=DispatchState.WAITING)
        .where(DispatchRow.due_at <= now())
    )
    waiting = waiting.order_by(DispatchRow.priority.desc(), DispatchRow.investigation_id)
    chosen: list[DispatchRow] = []
    for queue in (queue for queue in sizes if (queue == LOCAL) == local):
        own = [runner for runner in runners if runner.queue == queue]
        most = max(sum(not card.sick for card in runner.cards) for runner in own)
        fitting = (DispatchRow.cards <= most) | (DispatchRow.family == "cpu")
        first = waiting.filter_by(queue=queue).where(fitting | DispatchRow.family.is_(None))
        chosen += (
            dispatch
            for dispatch in session.scalars(first.limit(TICKETS_PER_RUNNER * sizes[queue]))
            if not dispatch.sent and can_take(own, placement_of(dispatch))
        )
    return chosen


def placement_of(dispatch: DispatchRow) -> Placement:
    return Placement(dispatch.queue, dispatch.family, dispatch.cards)  # type: ignore[arg-type]
