"""Store a command, and do what need not wait. The rest is left for the investigation's phases."""

import uuid
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.analysis.facts.command_arguments import ParsedCommand, UnclearCommand
from triage.analysis.facts.command_parser import parse_command
from triage.analysis.facts.commands import COMMANDS, COMMANDS_BY_NAME
from triage.analysis.facts.stages import Stage
from triage.base.document import Block
from triage.reports import command_refusals as wording
from triage.reports import questions
from triage.reports.markdown import markdown
from triage.service.review.feedback import points_in
from triage.service.runtime.controls import CONTROLS, resume_for_fix, undone_by
from triage.service.runtime.requests import request_new_round
from triage.store.columns import now
from triage.store.queries.investigations import investigation_row, load_investigation
from triage.store.queries.transitions import lead_of
from triage.store.queries.trust import trust_commit
from triage.store.tables.agenda import REQUESTED_PRIORITY, is_paused, wake
from triage.store.tables.commands import Channel, CommandRow, answer_command
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.landings import did_not_hold
from triage.store.wakeups import Wakeup, notify


def submit_command(
    session: Session, number: int, text: str, actor: str, channel: Channel, key: str | None = None
) -> list[CommandRow]:
    """Take what follows "/agent" as one command, whatever its later lines hold.

    The same `key` gives the same command again. One that is not understood is stored as refused.
    """
    key = key or f"{channel}:{uuid.uuid4()}"
    if known := session.scalar(select(CommandRow).filter_by(key=key)):
        return [known]
    lead = lead_of(session, investigation_row(session, number).id)
    command = CommandRow(key=key, actor=actor, channel=channel, written_at=_latest(session, lead))
    take(session, lead, command, parse_command(text))
    return [command]


def _latest(session: Session, lead: InvestigationRow) -> datetime:
    """Now, and after all that has come in, even if GitHub's clock is ahead of ours."""
    written = select(func.max(CommandRow.written_at)).filter_by(investigation_id=lead.id)
    last = session.scalar(written)
    return max(now(), last + timedelta(microseconds=1)) if last else now()


def record(
    session: Session,
    lead: InvestigationRow | None,
    command: CommandRow,
    said: ParsedCommand | UnclearCommand,
) -> None:
    command.investigation_id = lead.id if lead else None
    command.name = said.name if isinstance(said, ParsedCommand) else "unclear"
    command.text = said.text
    session.add(command)
    session.flush()


def turn_down(
    session: Session, command: CommandRow, why: list[Block], *, quietly: bool = False
) -> None:
    command.admitted = False
    answer_command(session, command.id, markdown(why), refused=True, quietly=quietly)


def take(
    session: Session,
    lead: InvestigationRow | None,
    command: CommandRow,
    said: ParsedCommand | UnclearCommand,
) -> None:
    """From someone who is obeyed. There is no `lead` on other people's pull requests."""
    record(session, lead, command, said)
    if refusal := _refusal(session, lead, said):
        turn_down(session, command, refusal)
    elif said.name == "help":
        offered = [each for each in COMMANDS if lead or each.anywhere]
        text = markdown(wording.help_for(offered, command.channel == Channel.GITHUB))
        answer_command(session, command.id, text)
    elif lead is None or said.name == "status":
        notify(session, Wakeup.INBOX)
    elif isinstance(said, ParsedCommand) and said.implied:
        _take_free_text(session, lead, command)
    else:
        _act(session, lead, command)


def _refusal(
    session: Session, lead: InvestigationRow | None, said: ParsedCommand | UnclearCommand
) -> list[Block] | None:
    if lead is None and not COMMANDS_BY_NAME[said.name].anywhere:
        return wording.not_our_pull_request([each for each in COMMANDS if each.anywhere])
    if isinstance(said, UnclearCommand):
        return wording.unclear(said.why, COMMANDS_BY_NAME[said.name], said.text)
    if lead is None or said.name in ("status", "help"):
        return None
    if lead.stage == Stage.STOPPED and said.name != "resume":
        return wording.is_stopped(said.name)
    too_late = (lead.stage, said.name) == (Stage.LANDED, "stop")
    return wording.has_landed() if too_late and not did_not_hold(session, lead.id) else None


def _take_free_text(session: Session, lead: InvestigationRow, command: CommandRow) -> None:
    """It waits for its turn as a `fix`. During a pause, a question is answered from the records."""
    points = points_in(command.text) if is_paused(session, lead.id) else []
    if points and all(point.kind == "question" for point in points):
        investigation = load_investigation(session, lead.id)
        answered = [
            (point.text, questions.answer_to(point.text, investigation)) for point in points
        ]
        answer_command(
            session, command.id, markdown(questions.reply_to(answered) + wording.still_paused())
        )
    else:
        wake(session, lead.id, REQUESTED_PRIORITY)


def _trust(session: Session, lead: InvestigationRow, command: CommandRow) -> list[Block]:
    trust_commit(session, lead.source, command.text, command.actor)
    if restart := lead.stage == Stage.FINISHED:
        request_new_round(session, lead, f"commit {command.text[:10]} is trusted", command.actor)
    return wording.trusted(command.text, restart)


def _act(session: Session, lead: InvestigationRow, command: CommandRow) -> None:
    by_a_person = command.channel != Channel.SERVICE
    wake(session, lead.id, REQUESTED_PRIORITY if by_a_person else 0)
    if command.name == "trust":
        answer_command(session, command.id, markdown(_trust(session, lead, command)))
    elif control := CONTROLS.get(command.name):
        later = undone_by(session, lead, command)
        said = (
            wording.undone(command.name, later.name, later.actor)
            if later
            else control(session, lead, command)
        )
        answer_command(session, command.id, markdown(said))
    elif command.name == "fix" and by_a_person:
        resume_for_fix(session, lead, command)
