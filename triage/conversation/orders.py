"""Store a command, and do what need not wait. The rest is left for the investigation's phases."""

import uuid
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.conversation.controls import CONTROLS, resume_for_fix, undone_by
from triage.conversation.parsing import Order, Unclear, parse_one
from triage.conversation.table import BY_NAME, COMMANDS
from triage.investigation.stages import Stage
from triage.reports import agent as wording
from triage.reports import answers
from triage.reports.document import Block
from triage.reports.markdown import markdown
from triage.review.feedback import points_in
from triage.service.requests import ask_again
from triage.store.agenda import ASKED_FOR, is_paused, wake
from triage.store.bells import Bell, ring
from triage.store.columns import now
from triage.store.commands import Channel, CommandRow, answer
from triage.store.investigations import lead_of
from triage.store.landings import did_not_hold
from triage.store.reading import find, standing_of
from triage.store.tables import InvestigationRow
from triage.store.trust import trust_commit


def submit(
    session: Session, number: int, text: str, actor: str, channel: Channel, key: str | None = None
) -> list[CommandRow]:
    """Take what follows "/agent" as one command, whatever its later lines hold.

    The same `key` gives the same command again. One that is not understood is stored as refused.
    """
    key = key or f"{channel}:{uuid.uuid4()}"
    if known := session.scalar(select(CommandRow).filter_by(key=key)):
        return [known]
    lead = lead_of(session, find(session, number).id)
    command = CommandRow(key=key, actor=actor, channel=channel, written_at=_latest(session, lead))
    take(session, lead, command, parse_one(text))
    return [command]


def _latest(session: Session, lead: InvestigationRow) -> datetime:
    """Now, and after all that has come in, even if GitHub's clock is ahead of ours."""
    written = select(func.max(CommandRow.written_at)).filter_by(investigation_id=lead.id)
    last = session.scalar(written)
    return max(now(), last + timedelta(microseconds=1)) if last else now()


def record(
    session: Session, lead: InvestigationRow | None, command: CommandRow, said: Order | Unclear
) -> None:
    command.investigation_id = lead.id if lead else None
    command.name = said.name if isinstance(said, Order) else "unclear"
    command.text = said.text
    session.add(command)
    session.flush()


def turn_down(
    session: Session, command: CommandRow, why: list[Block], *, quietly: bool = False
) -> None:
    command.admitted = False
    answer(session, command.id, markdown(why), refused=True, quietly=quietly)


def take(
    session: Session, lead: InvestigationRow | None, command: CommandRow, said: Order | Unclear
) -> None:
    """From someone who is obeyed. There is no `lead` on other people's pull requests."""
    record(session, lead, command, said)
    if refusal := _refusal(session, lead, said):
        turn_down(session, command, refusal)
    elif said.name == "help":
        offered = [each for each in COMMANDS if lead or each.anywhere]
        text = markdown(wording.help_for(offered, command.channel == Channel.GITHUB))
        answer(session, command.id, text)
    elif lead is None or said.name == "status":
        ring(session, Bell.INBOX)
    elif isinstance(said, Order) and said.implied:
        _take_free_text(session, lead, command)
    else:
        _act(session, lead, command)


def _refusal(
    session: Session, lead: InvestigationRow | None, said: Order | Unclear
) -> list[Block] | None:
    if lead is None and not BY_NAME[said.name].anywhere:
        return wording.not_our_pull_request([each for each in COMMANDS if each.anywhere])
    if isinstance(said, Unclear):
        return wording.unclear(said.why, BY_NAME[said.name], said.text)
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
        standing = standing_of(session, lead.id)
        answered = [(point.text, answers.answer_to(point.text, standing)) for point in points]
        answer(session, command.id, markdown(answers.reply_to(answered) + wording.still_paused()))
    else:
        wake(session, lead.id, ASKED_FOR)


def _trust(session: Session, lead: InvestigationRow, command: CommandRow) -> list[Block]:
    trust_commit(session, lead.source, command.text, command.actor)
    if restart := lead.stage == Stage.FINISHED:
        ask_again(session, lead, f"commit {command.text[:10]} is trusted", command.actor)
    return wording.trusted(command.text, restart)


def _act(session: Session, lead: InvestigationRow, command: CommandRow) -> None:
    by_a_person = command.channel != Channel.SERVICE
    wake(session, lead.id, ASKED_FOR if by_a_person else 0)
    if command.name == "trust":
        answer(session, command.id, markdown(_trust(session, lead, command)))
    elif control := CONTROLS.get(command.name):
        later = undone_by(session, lead, command)
        said = (
            wording.undone(command.name, later.name, later.actor)
            if later
            else control(session, lead, command)
        )
        answer(session, command.id, markdown(said))
    elif command.name == "fix" and by_a_person:
        resume_for_fix(session, lead, command)
