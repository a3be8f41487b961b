"""Take jobs away from runners that have fallen silent."""

from datetime import timedelta

from sqlalchemy import select

from triage.fleet.machines import LOCAL
from triage.service.core import Service
from triage.store.columns import now
from triage.store.dispatches import DispatchRow, State, end


def reap(service: Service) -> None:
    silence = timedelta(seconds=service.configuration.fleet.silence_seconds)
    running = select(DispatchRow).filter_by(state=State.RUNNING).where(DispatchRow.queue != LOCAL)
    with service.database.begin() as session:
        for dispatch in session.scalars(
            running.where(DispatchRow.heard_at < now() - silence)
        ).all():
            end(session, dispatch, State.LOST, f"the runner {dispatch.runner} fell silent")
