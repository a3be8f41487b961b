"""Gather what a dispatch's run is to be told."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.jobs.machines import CrossChecks
from triage.analysis.jobs.protocol import JobPayload, values_named
from triage.base.codec import load
from triage.service.fleet.actions.packed_jobs import PackedJob
from triage.store.job_clients import stored_trials
from triage.store.queries.investigations import request_of
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.investigations import FactRow, InvestigationRow, JobRow, RunRow


def packed_for(session: Session, dispatch: DispatchRow) -> tuple[PackedJob, set[str]]:
    """With the keys of the trials that earlier attempts at the job have stored."""
    orders, job = load(JobPayload, dispatch.orders), session.get_one(JobRow, dispatch.job_id)
    spec = replace(orders.spec, done=stored_trials(session, job, dispatch.setup))
    patched = any(values_named(spec.parameters, "patches"))
    needs_sandbox = patched and not _is_known_to_lack_one(session, dispatch)
    own = set(session.scalars(select(RunRow.key).filter_by(job_id=job.id)))
    return PackedJob(replace(orders, spec=spec, path=""), needs_sandbox), own


def _is_known_to_lack_one(session: Session, dispatch: DispatchRow) -> bool:
    """Then the investigation sends no patch from a model or a stranger there."""
    row = session.get_one(InvestigationRow, dispatch.investigation_id)
    fact = session.get(FactRow, (row.id, row.round, "elsewhere"))
    seat = load(CrossChecks, fact.value if fact else {}).stand_in or request_of(session, row).seat
    return bool(seat and seat.unsafe and seat.placement.queue == dispatch.queue)
