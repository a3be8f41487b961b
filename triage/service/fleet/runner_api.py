"""Take what runners send. Each call may come twice, or late, and is checked against its ticket."""

import hmac
from dataclasses import dataclass, replace

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.jobs.catalogue import EXPERIMENTS
from triage.analysis.jobs.protocol import FinishedTrial, JobOutcome, JobPayload, JobToken
from triage.base.codec import load
from triage.base.errors import InputError
from triage.store.columns import now
from triage.store.database import Database, read_session
from triage.store.job_clients import run_row, store_answer, stored_trials
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow, DispatchState, end_dispatch
from triage.store.tables.investigations import JobRow, RunRow
from triage.store.wakeups import Wakeup, notify

LONGEST_NOTE = 500
LONGEST_RUN_SECONDS = 10**7


def open_dispatch(session: Session, token: JobToken) -> DispatchRow | None:
    dispatch = session.get(DispatchRow, token.dispatch) if 0 < token.dispatch < 2**31 else None
    if dispatch is None or dispatch.state not in OPEN_STATES:
        return None
    offered = token.token.encode(errors="replace")
    return dispatch if hmac.compare_digest(dispatch.token.encode(), offered) else None


@dataclass(frozen=True)
class DatabaseRunnerApi:
    database: Database

    def claim(self, token: JobToken, runner: str) -> JobPayload | None:
        """A runner that was killed and started again may claim its job a second time."""
        with self.database.begin() as session:
            dispatch = open_dispatch(session, token)
            if dispatch is None or dispatch.runner not in (None, runner):
                return None
            dispatch.state, dispatch.runner, dispatch.heard_at = (
                DispatchState.RUNNING,
                runner,
                now(),
            )
            dispatch.started_at = dispatch.started_at or now()
            orders = load(JobPayload, dispatch.orders)
            # There is room in the queue for the next.
            notify(session, Wakeup.DISPATCH)
        with read_session(self.database) as session:
            job = session.get_one(JobRow, dispatch.job_id)
            done = stored_trials(session, job, dispatch.setup)
        return replace(orders, spec=replace(orders.spec, done=done))

    def heartbeat(self, token: JobToken, label: str) -> bool:
        with self.database.begin() as session:
            if dispatch := open_dispatch(session, token):
                dispatch.heard_at, dispatch.note = now(), label[:LONGEST_NOTE]
        return dispatch is not None

    def save_trial(self, token: JobToken, finished: FinishedTrial) -> bool:
        if not 0 <= finished.trial.seconds < LONGEST_RUN_SECONDS:
            raise InputError(
                f"a run cannot take {finished.trial.seconds} s; mend the runner's clock"
            )
        label = finished.label[:LONGEST_NOTE]
        run = run_row(finished.trial, finished.verdict, label, finished.output)
        with self.database.begin() as session:
            dispatch = open_dispatch(session, token)
            if dispatch is None:
                return False
            dispatch.heard_at = now()
            run.job_id, run.setup = dispatch.job_id, dispatch.setup
            if not session.scalar(select(RunRow.id).filter_by(job_id=run.job_id, key=run.key)):
                session.add(run)
        return True

    def close(self, token: JobToken, outcome: JobOutcome) -> bool:
        with self.database.begin() as session:
            dispatch = open_dispatch(session, token)
            if dispatch is None:
                return False
            if outcome.how == "answered":
                outcome = _store_answer(session, dispatch, outcome)
            end_dispatch(
                session,
                dispatch,
                DispatchState(outcome.how),
                outcome.reason and outcome.reason[:LONGEST_NOTE],
            )
        return True


def _store_answer(session: Session, dispatch: DispatchRow, outcome: JobOutcome) -> JobOutcome:
    """A stored answer is never asked for again, so one that cannot be read must not be stored."""
    experiment = session.get_one(JobRow, dispatch.job_id).experiment
    try:
        load(EXPERIMENTS[experiment].answer_type(), outcome.answer)
    except ValidationError:
        return JobOutcome("failed", reason=f"its answer is not that of a {experiment} job")
    store_answer(session, dispatch.job_id, outcome.answer)
    return outcome
