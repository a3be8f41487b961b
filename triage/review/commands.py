"""Carry out the waiting commands in order. Each is one iteration, and gets one answer."""

from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from triage.errors import ServiceError
from triage.github.faults import BadTokenError
from triage.investigation.stages import WORKING, Stage
from triage.reports import replies
from triage.reports.document import Block
from triage.review.findings import answer_questions, take_in
from triage.review.fixing import fix
from triage.review.judging import CUT_SHORT, why_cut_short
from triage.review.presenting import present
from triage.review.pushes import judge_push
from triage.review.rebasing import rebase
from triage.review.rerunning import bisect, rerun
from triage.review.status import CARRIED_OUT
from triage.review.turns import SETTLED, Refused, Turn, close, iteration_for
from triage.review.verifying import pass_on, verify
from triage.review.waiving import accept, skip
from triage.service.core import Waiting
from triage.service.troubles import trouble_with
from triage.service.work import Work
from triage.store.agenda import ASKED_FOR, AgendaRow, wake
from triage.store.commands import CommandRow, unanswered
from triage.store.database import reading
from triage.store.iterations import iterations_of
from triage.upstream.approving import lgtm

_HANDLERS: dict[str, Callable[[Turn, CommandRow], list[Block]]] = {
    handler.__name__: handler for handler in (fix, accept, skip, rebase, rerun, bisect, verify)
}


# With the pauses between them, that is a quarter of a minute.
MOST_FAILURES = 4


def review(work: Work) -> None:
    """A draft that cannot be pushed must not leave the commands unanswered."""
    try:
        present(work)
    except Exception as error:
        if _lasts(work, error):
            carry_out(work)
        raise
    carry_out(work)


def _lasts(work: Work, error: Exception) -> bool:
    if isinstance(error, Waiting | ServiceError | BadTokenError | OperationalError):
        return False
    with reading(work.service.database) as session:
        return session.get_one(AgendaRow, work.id).failures >= MOST_FAILURES


def carry_out(work: Work) -> None:
    while (row := work.row()).stage not in (Stage.QUEUED, Stage.STOPPED, *WORKING):
        with reading(work.service.database) as session:
            commands = unanswered(session, work.id, CARRIED_OUT)
            pushes = [each for each in iterations_of(session, work.id) if each.kind == "push"]
        if row.joined_id:
            _hand_over(work, commands, row.joined_id)
            return
        push = next((each for each in pushes if each.finished_at is None), None)
        if push and row.stage in SETTLED:
            judge_push(work, push)
        elif commands and pass_on(work, commands[0]):
            continue
        elif commands:
            take_in(work)
            _carry_out(work, commands[0])
        else:
            return
        present(work)


def _hand_over(work: Work, commands: list[CommandRow], lead: int) -> None:
    """They were given before the test joined a group, for which its lead speaks."""
    for command in commands:
        with work.service.database.begin() as session:
            session.get_one(CommandRow, command.id).investigation_id = lead
            wake(session, lead, ASKED_FOR)


def _carry_out(work: Work, command: CommandRow) -> None:
    work.check_active()
    answer_questions(work)
    with work.service.database.begin() as session:
        iteration = iteration_for(session, work.id, command)
    turn, row = Turn.of(work, iteration), work.row()
    try:
        if row.purpose == "verify" and command.name != "verify":
            raise Refused(replies.NOT_OURS)
        if command.name == "lgtm":
            lgtm(work, command)
            with work.service.database.begin() as session:
                close(session, turn.row(session), session.get_one(CommandRow, command.id).answer)
            return
        if row.stage not in SETTLED:
            raise Refused(replies.too_late(row.stage))
        reply, refused = _HANDLERS[command.name](turn, command), False
    except CUT_SHORT as error:
        reply, refused = replies.not_done(why_cut_short(error, command.name)), True
    except Exception as error:
        if not _lasts(work, error):
            raise
        why = trouble_with(error, investigation=work.id)
        reply, refused = replies.not_done(replies.kept_failing(why)), True
    with work.service.database.begin() as session:
        if turn.row(session).finished_at is None:
            turn.finish(session, reply, refused=refused)
