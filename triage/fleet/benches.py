"""Get a job done by a runner. The step that asked is put aside, and repeated on the answer."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.codec import dump
from triage.errors import ServiceError
from triage.fleet.machines import ACTIONS, LOCAL, Placement
from triage.fleet.offers import is_gone, is_off
from triage.fleet.orders import Orders
from triage.investigation.intake import Source
from triage.investigation.stages import Stage
from triage.jobs.agent import RunAgent
from triage.jobs.spec import BudgetSpent, JobSpec, Workplace
from triage.jobs.survey import Survey
from triage.reports.machines import breaks_cards, runner_wanted
from triage.service.core import Service, Waiting
from triage.store.agenda import entry_of
from triage.store.bells import Bell, ring
from triage.store.bench import InlineBench, StoredBench
from triage.store.columns import now
from triage.store.database import reading
from triage.store.dispatches import OPEN, DispatchRow, State
from triage.store.runners import all_runners, want, want_nothing
from triage.store.tables import InvestigationRow, JobRow

# Most jobs are short, and waiting for one costs less than repeating the step up to it.
LINGER_SECONDS = {State.WAITING: 2, State.RUNNING: 30}
LONGEST_DELAY_SECONDS = 300
MOST_SICKENED = 3


class JobFailed(ServiceError):
    """No attempt at a job came to an answer."""


def bench_for(
    service: Service,
    row: InvestigationRow,
    queue: str,
    workplace: Workplace,
    source: Source,
    main: str,
    budget_since: datetime | None,
    apart: bool = False,
    users_own: bool = False,
) -> StoredBench:
    """Runs are stored under `row.setup`. With `apart`, so are the jobs and their answers.

    The command line does `users_own` work in place even where the local runner is off.
    """
    common = (service.database, row, workplace, budget_since)
    allowed = users_own or not is_off(queue, service.configuration)
    if service.inline and queue == LOCAL and allowed:
        return InlineBench(*common, service.inline(source.repository), None, apart=apart)
    return QueuedBench(*common, service, queue, source, main, apart=apart)


@dataclass
class QueuedBench(StoredBench):
    service: Service
    queue: str
    source: Source
    main: str

    def _carry_out(self, job: JobRow, spec: JobSpec) -> Any:
        service, started = self.service, time.monotonic()
        heard = service.bells.count(Bell.JOB_ENDED)
        with self.database.begin() as session:
            if (answer := session.get_one(JobRow, job.id).answer) is not None:
                return answer
            dispatch = self._dispatched(session, job, spec)
        if isinstance(dispatch, Exception):
            raise dispatch
        state = State(dispatch.state)
        if service.inline is None and service.lingerers.acquire(blocking=False):
            try:
                state = self._linger(dispatch.id, state, heard, started)
            finally:
                service.lingerers.release()
        if state not in OPEN:
            return self._carry_out(job, spec)
        label = self.queue.removeprefix(ACTIONS)
        runner = "a runner" if label == self.queue else f"one of CI's {label} machines"
        raise Waiting(runner if state == State.WAITING else None)

    def _linger(self, dispatch: int, state: State, heard: int, started: float) -> State:
        bells = self.service.bells
        while state in OPEN and not bells.closed:
            patience = LINGER_SECONDS[state] - (time.monotonic() - started)
            if patience <= 0:
                break
            bells.wait(Bell.JOB_ENDED, heard, patience)
            heard = bells.count(Bell.JOB_ENDED)
            with reading(self.database) as session:
                state = State(session.get_one(DispatchRow, dispatch).state)
        return state

    def _dispatched(self, session: Session, job: JobRow, spec: JobSpec) -> DispatchRow | Exception:
        """The open attempt, or what to raise once the transaction is committed."""
        own = select(DispatchRow).filter_by(job_id=job.id, heeded=False)
        attempts = session.scalars(own.order_by(DispatchRow.id)).all()
        if attempts and attempts[-1].state in OPEN:
            return attempts[-1]
        # Over all rounds, since the work starts again wherever cards are left.
        sickened = select(DispatchRow).filter_by(investigation_id=self.row.id, heeded=False)
        broke = session.scalars(
            sickened.filter_by(state=State.SICKENED).order_by(DispatchRow.id)
        ).all()
        error: Exception | None
        if len(broke) >= MOST_SICKENED and job.experiment != Survey.__name__:
            attempts, error = broke, JobFailed(breaks_cards(len(broke), broke[-1].note))
        else:
            error = self._error_in(attempts)
        if error:
            # Whoever asks for this job again gets new attempts.
            for attempt in attempts:
                attempt.heeded = True
            return error
        entry, row = entry_of(session, self.row.id), session.get_one(InvestigationRow, self.row.id)
        unbegun = row.stage == Stage.QUEUED and job.experiment != Survey.__name__
        if entry.paused or unbegun or row.round != self.row.round or row.stage == Stage.STOPPED:
            return Waiting(None)
        queue, place, configuration = self.queue, spec.workplace, self.service.configuration
        placement = Placement(queue, place.family, place.device_count)
        if job.experiment == RunAgent.__name__ and (queue != LOCAL or is_off(queue, configuration)):
            # A coding agent needs the model's keys, which runners do not have.
            queue, place = LOCAL, replace(place, interpreters=(), family="cpu", image=None)
        elif is_gone(all_runners(session), placement, configuration):
            what = runner_wanted(place.family, place.device_count, self.source.name)
            want(session, row.id, what)
            return Waiting(what)
        want_nothing(session, row.id)
        orders = Orders(
            replace(spec, workplace=place),
            self.source.name,
            str(self.source.repository.path),
            self.main,
        )
        dispatch = DispatchRow(job_id=job.id, investigation_id=row.id, state=State.WAITING)
        dispatch.queue, dispatch.family, dispatch.cards = queue, place.family, place.device_count
        dispatch.priority, dispatch.setup = entry.priority, self.row.setup
        dispatch.orders, dispatch.created_at = dump(orders), now()
        dispatch.due_at = dispatch.created_at + _delay_after(attempts)
        session.add(dispatch)
        ring(session, Bell.DISPATCH)
        return dispatch

    def _error_in(self, attempts: Sequence[DispatchRow]) -> Exception | None:
        if attempts and attempts[-1].state == State.OUT_OF_TIME:
            return BudgetSpent()
        failed = [attempt for attempt in attempts if attempt.state in (State.FAILED, State.LOST)]
        if len(failed) < self.service.configuration.fleet.attempts:
            return None
        return JobFailed(f"a job failed {len(failed)} times, last because {failed[-1].note}")


def _delay_after(attempts: Sequence[DispatchRow]) -> timedelta:
    """The second attempt goes at once. Whatever ended two may need time to pass."""
    seconds = 2 ** min(len(attempts) - 2, 10) if len(attempts) >= 2 else 0
    return timedelta(seconds=min(seconds, LONGEST_DELAY_SECONDS))
