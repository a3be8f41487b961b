"""Get a job done by a runner. The step that asked is put aside, and repeated on the answer."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.codec import dump
from triage.errors import ServiceError
from triage.fleet.machines import LOCAL
from triage.fleet.orders import Orders
from triage.investigation.dossier import Request
from triage.investigation.intake import Source
from triage.investigation.stages import Stage
from triage.jobs.agent import RunAgent
from triage.jobs.spec import BudgetSpent, JobSpec, Workplace
from triage.service.core import Service, Waiting
from triage.store.agenda import entry_of
from triage.store.bells import Bell, ring
from triage.store.bench import InlineBench, StoredBench
from triage.store.dispatches import OPEN, DispatchRow, State
from triage.store.tables import InvestigationRow, JobRow

# Most jobs are short, and waiting for one costs less than repeating the step up to it.
LINGER_SECONDS = {State.WAITING: 2, State.RUNNING: 30}


class JobFailed(ServiceError):
    """No attempt at a job came to an answer."""


def bench_for(
    service: Service,
    row: InvestigationRow,
    request: Request,
    workplace: Workplace,
    source: Source,
    budget_since: datetime | None,
) -> StoredBench:
    common = (service.database, row, workplace, budget_since)
    if service.inline and request.placement.queue == LOCAL:
        return InlineBench(*common, service.inline(source.repository), None)
    return QueuedBench(*common, service, request, source)


@dataclass
class QueuedBench(StoredBench):
    service: Service
    request: Request
    source: Source

    def _carry_out(self, job: JobRow, spec: JobSpec) -> Any:
        service, started = self.service, time.monotonic()
        lingering = service.inline is None and service.lingerers.acquire(blocking=False)
        try:
            while True:
                heard = service.bells.count(Bell.JOB_ENDED)
                with self.database.begin() as session:
                    if (answer := session.get_one(JobRow, job.id).answer) is not None:
                        return answer
                    dispatch = self._dispatched(session, job, spec)
                if isinstance(dispatch, Exception):
                    raise dispatch
                patience = LINGER_SECONDS[State(dispatch.state)] - (time.monotonic() - started)
                if not lingering or patience <= 0 or service.bells.closed:
                    raise Waiting("a runner" if dispatch.state == State.WAITING else None)
                service.bells.wait(Bell.JOB_ENDED, heard, patience)
        finally:
            if lingering:
                service.lingerers.release()

    def _dispatched(self, session: Session, job: JobRow, spec: JobSpec) -> DispatchRow | Exception:
        """The open attempt, or what to raise once the transaction is committed."""
        own = select(DispatchRow).filter_by(job_id=job.id, heeded=False)
        attempts = session.scalars(own.order_by(DispatchRow.id)).all()
        if attempts and attempts[-1].state in OPEN:
            return attempts[-1]
        if error := self._error_in(attempts):
            # Whoever asks for this job again gets new attempts.
            for attempt in attempts:
                attempt.heeded = True
            return error
        entry, row = entry_of(session, self.row.id), session.get_one(InvestigationRow, self.row.id)
        if (
            entry.paused
            or row.round != self.row.round
            or row.stage in (Stage.STOPPED, Stage.QUEUED)
        ):
            return Waiting(None)
        # A coding agent needs the model's keys, which runners do not have.
        queue = LOCAL if job.experiment == RunAgent.__name__ else self.request.placement.queue
        path = str(self.source.repository.path)
        dispatch = DispatchRow(job_id=job.id, investigation_id=row.id, state=State.WAITING)
        dispatch.queue, dispatch.priority = queue, entry.priority
        dispatch.orders = dump(Orders(spec, self.source.name, path, self.request.main))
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
