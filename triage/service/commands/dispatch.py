"""Carry out the waiting commands in order. Each is one iteration, and gets one answer."""

from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from triage.analysis.facts.stages import WORKING, Stage
from triage.base.document import Block
from triage.base.errors import ServiceError
from triage.github.errors import BadTokenError
from triage.reports import replies
from triage.service.commands.handlers.fix import fix
from triage.service.commands.handlers.lgtm import lgtm
from triage.service.commands.handlers.rebase import rebase
from triage.service.commands.handlers.rerun import bisect, rerun
from triage.service.commands.handlers.skip import accept, skip
from triage.service.commands.handlers.verify import pass_on, verify
from triage.service.review.drafts import publish_result
from triage.service.review.findings import answer_questions, record_feedback
from triage.service.review.iterations import (
    REVIEWABLE,
    ActiveIteration,
    Refused,
    finish_iteration,
    iteration_for,
)
from triage.service.review.patch_gate import CUT_SHORT, why_cut_short
from triage.service.review.pushes import judge_push
from triage.service.review.status_comment import CARRIED_OUT
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.errors import log_error
from triage.service.runtime.state import Waiting
from triage.store.database import read_session
from triage.store.tables.agenda import REQUESTED_PRIORITY, AgendaRow, wake
from triage.store.tables.commands import CommandRow, unanswered_commands
from triage.store.tables.iterations import iterations_of

_HANDLERS: dict[str, Callable[[ActiveIteration, CommandRow], list[Block]]] = {
    handler.__name__: handler for handler in (fix, accept, skip, rebase, rerun, bisect, verify)
}


# With the pauses between them, that is a quarter of a minute.
MOST_FAILURES = 4


def run_review(ctx: ReconcileContext) -> None:
    """A draft that cannot be pushed must not leave the commands unanswered."""
    try:
        publish_result(ctx)
    except Exception as error:
        if _lasts(ctx, error):
            carry_out(ctx)
        raise
    carry_out(ctx)


def _lasts(ctx: ReconcileContext, error: Exception) -> bool:
    if isinstance(error, Waiting | ServiceError | BadTokenError | OperationalError):
        return False
    with read_session(ctx.service.database) as session:
        return session.get_one(AgendaRow, ctx.id).failures >= MOST_FAILURES


def carry_out(ctx: ReconcileContext) -> None:
    while (row := ctx.row()).stage not in (Stage.QUEUED, Stage.STOPPED, *WORKING):
        with read_session(ctx.service.database) as session:
            commands = unanswered_commands(session, ctx.id, CARRIED_OUT)
            pushes = [each for each in iterations_of(session, ctx.id) if each.kind == "push"]
        if row.joined_id:
            _hand_over(ctx, commands, row.joined_id)
            return
        push = next((each for each in pushes if each.finished_at is None), None)
        if push and row.stage in REVIEWABLE:
            judge_push(ctx, push)
        elif commands and pass_on(ctx, commands[0]):
            continue
        elif commands:
            record_feedback(ctx)
            _carry_out(ctx, commands[0])
        else:
            return
        publish_result(ctx)


def _hand_over(ctx: ReconcileContext, commands: list[CommandRow], lead: int) -> None:
    """They were given before the test joined a group, for which its lead speaks."""
    for command in commands:
        with ctx.service.database.begin() as session:
            session.get_one(CommandRow, command.id).investigation_id = lead
            wake(session, lead, REQUESTED_PRIORITY)


def _carry_out(ctx: ReconcileContext, command: CommandRow) -> None:
    ctx.check_active()
    answer_questions(ctx)
    with ctx.service.database.begin() as session:
        iteration = iteration_for(session, ctx.id, command)
    turn, row = ActiveIteration.of(ctx, iteration), ctx.row()
    try:
        if row.purpose == "verify" and command.name != "verify":
            raise Refused(replies.NOT_OURS)
        if command.name == "lgtm":
            lgtm(ctx, command)
            with ctx.service.database.begin() as session:
                finish_iteration(
                    session, turn.row(session), session.get_one(CommandRow, command.id).answer
                )
            return
        if row.stage not in REVIEWABLE:
            raise Refused(replies.too_late(row.stage))
        reply, refused = _HANDLERS[command.name](turn, command), False
    except CUT_SHORT as error:
        reply, refused = replies.not_done(why_cut_short(error, command.name)), True
    except Exception as error:
        if not _lasts(ctx, error):
            raise
        why = log_error(error, investigation=ctx.id)
        reply, refused = replies.not_done(replies.kept_failing(why)), True
    with ctx.service.database.begin() as session:
        if turn.row(session).finished_at is None:
            turn.finish(session, reply, refused=refused)
