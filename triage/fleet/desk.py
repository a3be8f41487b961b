"""Take what runners send. Each call may come twice, or late, and is checked against its ticket."""

import hmac
from dataclasses import dataclass, replace

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.codec import load
from triage.errors import InputError
from triage.fleet.orders import Ending, Finished, Orders, Ticket
from triage.jobs.catalogue import EXPERIMENTS
from triage.store.bells import Bell, ring
from triage.store.bench import keep_answer, run_row, stored_trials
from triage.store.columns import now
from triage.store.database import Database, reading
from triage.store.dispatches import OPEN, DispatchRow, State, end
from triage.store.tables import JobRow, RunRow

LONGEST_NOTE = 500
LONGEST_RUN_SECONDS = 10**7


def open_dispatch(session: Session, ticket: Ticket) -> DispatchRow | None:
    dispatch = session.get(DispatchRow, ticket.dispatch) if 0 < ticket.dispatch < 2**31 else None
    if dispatch is None or dispatch.state not in OPEN:
        return None
    offered = ticket.token.encode(errors="replace")
    return dispatch if hmac.compare_digest(dispatch.token.encode(), offered) else None


@dataclass(frozen=True)
class StoreDesk:
    database: Database

    def claim(self, ticket: Ticket, runner: str) -> Orders | None:
        """A runner that was killed and started again may claim its job a second time."""
        with self.database.begin() as session:
            dispatch = open_dispatch(session, ticket)
            if dispatch is None or dispatch.runner not in (None, runner):
                return None
            dispatch.state, dispatch.runner, dispatch.heard_at = State.RUNNING, runner, now()
            dispatch.started_at = dispatch.started_at or now()
            orders = load(Orders, dispatch.orders)
            # There is room in the queue for the next.
            ring(session, Bell.DISPATCH)
        with reading(self.database) as session:
            job = session.get_one(JobRow, dispatch.job_id)
            done = stored_trials(session, job, dispatch.setup)
        return replace(orders, spec=replace(orders.spec, done=done))

    def beat(self, ticket: Ticket, label: str) -> bool:
        with self.database.begin() as session:
            if dispatch := open_dispatch(session, ticket):
                dispatch.heard_at, dispatch.note = now(), label[:LONGEST_NOTE]
        return dispatch is not None

    def keep(self, ticket: Ticket, finished: Finished) -> bool:
        if not 0 <= finished.trial.seconds < LONGEST_RUN_SECONDS:
            raise InputError(
                f"a run cannot take {finished.trial.seconds} s; mend the runner's clock"
            )
        label = finished.label[:LONGEST_NOTE]
        run = run_row(finished.trial, finished.verdict, label, finished.output)
        with self.database.begin() as session:
            dispatch = open_dispatch(session, ticket)
            if dispatch is None:
                return False
            dispatch.heard_at = now()
            run.job_id, run.setup = dispatch.job_id, dispatch.setup
            if not session.scalar(select(RunRow.id).filter_by(job_id=run.job_id, key=run.key)):
                session.add(run)
        return True

    def close(self, ticket: Ticket, ending: Ending) -> bool:
        with self.database.begin() as session:
            dispatch = open_dispatch(session, ticket)
            if dispatch is None:
                return False
            if ending.how == "answered":
                ending = _store_answer(session, dispatch, ending)
            end(
                session, dispatch, State(ending.how), ending.reason and ending.reason[:LONGEST_NOTE]
            )
        return True


def _store_answer(session: Session, dispatch: DispatchRow, ending: Ending) -> Ending:
    """A stored answer is never asked for again, so one that cannot be read must not be stored."""
    experiment = session.get_one(JobRow, dispatch.job_id).experiment
    try:
        load(EXPERIMENTS[experiment].answer_type(), ending.answer)
    except ValidationError:
        return Ending("failed", reason=f"its answer is not that of a {experiment} job")
    keep_answer(session, dispatch.job_id, ending.answer)
    return ending
