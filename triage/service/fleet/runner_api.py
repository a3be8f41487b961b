"""The service's side of the runners' API. Each call may come twice, or late."""

import hmac
from dataclasses import dataclass, replace
from datetime import timedelta

from pydantic import ValidationError
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from triage.analysis.jobs.catalogue import EXPERIMENTS
from triage.analysis.jobs.protocol import (
    ClaimedJob,
    FinishedTrial,
    JobClaim,
    JobOutcome,
    JobPayload,
    JobToken,
)
from triage.base.clock import now
from triage.base.codec import load
from triage.base.errors import InputError
from triage.service.runtime.errors import log_error
from triage.store.database import Database, read_session
from triage.store.job_clients import run_row, store_answer, stored_trials
from triage.store.queries.fleet import run_keys
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow, DispatchState, end_dispatch
from triage.store.tables.investigations import JobRow
from triage.store.tables.runners import RunnerRow

LONGEST_NOTE = 500
LONGEST_RUN_SECONDS = 10**7
# How long a job stays out of its queue after a runner without enough healthy cards has taken it.
HAND_BACK = timedelta(seconds=30)


def _open_dispatch(session: Session, number: int) -> DispatchRow | None:
    dispatch = session.get(DispatchRow, number) if 0 < number < 2**31 else None
    return dispatch if dispatch and dispatch.state in OPEN_STATES else None


def dispatch_for(session: Session, token: JobToken) -> DispatchRow | None:
    """Return the open attempt that a token authorises, if there is one."""
    dispatch = _open_dispatch(session, token.dispatch)
    offered = token.token.encode(errors="replace")
    return dispatch if dispatch and hmac.compare_digest(dispatch.token.encode(), offered) else None


def payload_of(session: Session, dispatch: DispatchRow) -> JobPayload:
    """Return an open attempt's payload, with the stored trials that it need not run again."""
    payload = load(JobPayload, dispatch.orders)
    done = stored_trials(session, session.get_one(JobRow, dispatch.job_id), dispatch.setup)
    return replace(payload, spec=replace(payload.spec, done=done))


@dataclass(frozen=True)
class DatabaseRunnerApi:
    """The RunnerApi on the service's tables. The local runner calls it directly."""

    database: Database

    def claim(self, claim: JobClaim) -> ClaimedJob | None:
        """Give an attempt to a runner of its queue. Only that runner may claim it again."""
        with self.database.begin() as session:
            dispatch = _open_dispatch(session, claim.dispatch)
            runner = session.get(RunnerRow, claim.runner)
            if dispatch is None or runner is None or dispatch.runner not in (None, runner.name):
                return None
            if (runner.queue, runner.process) != (dispatch.queue, claim.process):
                return None
            if not (dispatch.runner or runner.has_cards_for(dispatch.family, dispatch.cards)):
                dispatch.due_at = now() + HAND_BACK
                return None
            dispatch.state, dispatch.runner = DispatchState.RUNNING, runner.name
            dispatch.started_at, dispatch.heard_at = dispatch.started_at or now(), now()
        token = JobToken(dispatch.id, dispatch.token)
        try:
            with read_session(self.database) as session:
                dispatch = session.get_one(DispatchRow, dispatch.id)
                if dispatch.state not in OPEN_STATES:
                    return None
                payload = payload_of(session, dispatch)
        except OperationalError:
            raise
        except Exception as error:
            # Left open, a local job would be queued again without end, and never count as failed.
            reason = f"its stored payload cannot be read: {log_error(error, dispatch=dispatch.id)}"
            self.finish(token, JobOutcome("failed", reason=reason))
            return None
        return ClaimedJob(token, payload)

    def heartbeat(self, token: JobToken, label: str) -> bool:
        """Note that the attempt is alive, and return whether it is still wanted."""
        with self.database.begin() as session:
            if dispatch := dispatch_for(session, token):
                dispatch.heard_at, dispatch.note = now(), label[:LONGEST_NOTE]
        return dispatch is not None

    def save_trial(self, token: JobToken, finished: FinishedTrial) -> bool:
        """Store a trial once, and return whether the attempt is still wanted."""
        if not 0 <= finished.trial.seconds < LONGEST_RUN_SECONDS:
            raise InputError(
                f"a run cannot take {finished.trial.seconds} s; mend the runner's clock"
            )
        label = finished.label[:LONGEST_NOTE]
        run = run_row(finished.trial, finished.verdict, label, finished.output)
        with self.database.begin() as session:
            dispatch = dispatch_for(session, token)
            if dispatch is None:
                return False
            dispatch.heard_at = now()
            run.job_id, run.setup = dispatch.job_id, dispatch.setup
            if not run_keys(session, run.job_id, key=run.key):
                session.add(run)
        return True

    def finish(self, token: JobToken, outcome: JobOutcome) -> bool:
        """End the attempt, and return whether it was still open."""
        with self.database.begin() as session:
            dispatch = dispatch_for(session, token)
            if dispatch is None:
                return False
            if outcome.how == "answered":
                outcome = _store_answer(session, dispatch, outcome)
            reason = outcome.reason and outcome.reason[:LONGEST_NOTE]
            end_dispatch(session, dispatch, DispatchState(outcome.how), reason)
        return True


def _store_answer(session: Session, dispatch: DispatchRow, outcome: JobOutcome) -> JobOutcome:
    """Store a valid answer, or return a failure: a stored one is never asked for again."""
    experiment = session.get_one(JobRow, dispatch.job_id).experiment
    try:
        load(EXPERIMENTS[experiment].answer_type(), outcome.answer)
    except ValidationError:
        return JobOutcome("failed", reason=f"its answer is not that of a {experiment} job")
    store_answer(session, dispatch.job_id, outcome.answer)
    return outcome
