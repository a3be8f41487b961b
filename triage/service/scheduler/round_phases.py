"""The phases that take a queued investigation to its outcome, by the command line's own steps."""

import logging

from triage.analysis.facts.results import Conclusion
from triage.analysis.facts.stages import WORKING, Event, Stage
from triage.investigation.state_machine import advance
from triage.service.fleet.job_clients import JobFailed
from triage.service.fleet.routing import assign_runner, round_context, start_round
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.state import Waiting
from triage.store.database import read_session
from triage.store.queries.scheduling import first_to_repair, wake_matching
from triage.store.queries.transitions import WAITING, StepResult, record_step
from triage.store.tables.agenda import wake
from triage.store.tables.investigations import InvestigationRow

_log = logging.getLogger(__name__)


def start_queued(ctx: ReconcileContext) -> None:
    """Read the issue and its evidence, choose a runner, and start the round."""
    row = ctx.row()
    if row.stage != Stage.QUEUED and row.inputs != WAITING:
        return
    ctx.check_active()
    start_round(ctx, row, assign_runner(ctx))


def investigate(ctx: ReconcileContext) -> None:
    """Take the round's steps until it reaches an outcome or has to wait."""
    while (row := ctx.row()).stage in WORKING and row.inputs != WAITING:
        ctx.check_active()
        _wait_for_its_turn(ctx, row)
        try:
            taken = advance(round_context(ctx))
        except JobFailed as failure:
            _conclude_blocked(ctx, row, str(failure))
            return
        if taken:
            step, stage = taken
            _log.info(step.reason, extra={"investigation": ctx.id, "stage": stage})
            if stage not in WORKING:
                _wake_same_cause(ctx)


def _wait_for_its_turn(ctx: ReconcileContext, row: InvestigationRow) -> None:
    """Repair tests with one cause in turn, so that each can join the one before."""
    if row.stage != Stage.REPAIRING or row.cause_key is None or row.purpose != "investigate":
        return
    with read_session(ctx.service.database) as session:
        first = first_to_repair(session, row)
    if first not in (None, row.id):
        raise Waiting(f"investigation {first}, which has the same cause", 60)


def _wake_same_cause(ctx: ReconcileContext) -> None:
    with ctx.service.database.begin() as session:
        row = session.get_one(InvestigationRow, ctx.id)
        if row.joined_id:
            wake(session, row.joined_id)
        if row.cause_key:
            wake_matching(
                session, cause_key=row.cause_key, source=row.source, stage=Stage.REPAIRING
            )


def _conclude_blocked(ctx: ReconcileContext, read: InvestigationRow, reason: str) -> None:
    conclusion = Conclusion("blocked", reason, retry=True)
    step = StepResult(Event.CONCLUDED, reason, {"conclusion": conclusion})
    with ctx.service.database.begin() as session:
        row = session.get_one(InvestigationRow, ctx.id)
        if (row.round, row.stage) == (read.round, read.stage):
            record_step(session, row, step)
