"""The phases that take a queued investigation to its outcome, by the command line's own steps."""

import logging

from sqlalchemy import Select, func, select

from triage.analysis.facts.results import Conclusion
from triage.analysis.facts.stages import IN_A_ROUND, WORKING, Event, Stage
from triage.investigation.state_machine import advance
from triage.service.fleet.job_clients import JobFailed
from triage.service.fleet.routing import assign_runner, round_context, start_round
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.requests import current_request
from triage.service.runtime.state import Waiting
from triage.store.database import read_session
from triage.store.queries.transitions import WAITING, StepResult, record_step
from triage.store.tables.agenda import AgendaRow, wake
from triage.store.tables.investigations import (
    InvestigationRow,
    TestRow,
    TransitionRow,
    investigation_tests,
)

_log = logging.getLogger(__name__)


def start_queued(ctx: ReconcileContext) -> None:
    """Read the issue and its evidence, choose a runner, and start the round."""
    row = ctx.row()
    if row.stage != Stage.QUEUED and row.inputs != WAITING:
        return
    ctx.check_active()
    start_round(ctx, row, assign_runner(ctx, current_request))


def investigate(ctx: ReconcileContext) -> None:
    while (row := ctx.row()).stage in WORKING and row.inputs != WAITING:
        ctx.check_active()
        _wait_for_its_turn(ctx, row)
        try:
            taken = advance(round_context(ctx))
        except JobFailed as failure:
            _give_up(ctx, row, str(failure))
            return
        if taken:
            step, stage = taken
            _log.info(step.reason, extra={"investigation": ctx.id, "stage": stage})
            if stage not in WORKING:
                _wake_those_with_its_cause(ctx)


def _wait_for_its_turn(ctx: ReconcileContext, row: InvestigationRow) -> None:
    """Tests with one cause are repaired in turn, so that each can join the one before."""
    if row.stage != Stage.REPAIRING or row.cause_key is None or row.purpose != "investigate":
        return
    unhindered = select(InvestigationRow.id).join(AgendaRow).where(AgendaRow.failures == 0)
    # A group that starts again goes on in its pull request, so the test that has that goes first.
    former_lead = unhindered.where(
        InvestigationRow.stage.in_(IN_A_ROUND),
        InvestigationRow.pull_requests.any(),
        InvestigationRow.tests.any(TestRow.id.in_(_tests_of(row.id))),
    )
    repairing = (
        unhindered.where(InvestigationRow.cause_key == row.cause_key)
        .where(InvestigationRow.source == row.source, InvestigationRow.purpose == row.purpose)
        .join(TransitionRow, TransitionRow.investigation_id == InvestigationRow.id)
        .where(InvestigationRow.stage.in_(WORKING), TransitionRow.event == Event.DIAGNOSED)
        .where(~AgendaRow.paused)
        .group_by(InvestigationRow.id)
    )
    with read_session(ctx.service.database) as session:
        first = (
            session.scalars(former_lead.order_by(InvestigationRow.id)).first()
            or session.scalars(repairing.order_by(func.max(TransitionRow.id))).first()
        )
    if first not in (None, row.id):
        raise Waiting(f"investigation {first}, which has the same cause", 60)


def _tests_of(number: int) -> Select[int]:
    links = investigation_tests.c
    return select(links.test_id).where(links.investigation_id == number)


def _wake_those_with_its_cause(ctx: ReconcileContext) -> None:
    with ctx.service.database.begin() as session:
        row = session.get_one(InvestigationRow, ctx.id)
        if row.joined_id:
            wake(session, row.joined_id)
        alike = select(InvestigationRow.id).filter_by(cause_key=row.cause_key, source=row.source)
        waiting = alike.filter_by(stage=Stage.REPAIRING).join(AgendaRow)
        for number in session.scalars(waiting).all() if row.cause_key else ():
            wake(session, number)


def _give_up(ctx: ReconcileContext, read: InvestigationRow, reason: str) -> None:
    step = StepResult(
        Event.CONCLUDED, reason, {"conclusion": Conclusion("blocked", reason, retry=True)}
    )
    with ctx.service.database.begin() as session:
        row = session.get_one(InvestigationRow, ctx.id)
        if (row.round, row.stage) == (read.round, read.stage):
            record_step(session, row, step)
