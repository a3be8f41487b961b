"""Pause, resume and stop. They act as they are stored, and on all tests that share the cause."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Event, Stage
from triage.base.document import Block
from triage.reports import command_refusals as wording
from triage.reports.markdown import markdown
from triage.service.runtime.requests import request_new_round
from triage.service.runtime.thread_state import request_thread_update
from triage.store.queries.transitions import change_stage, members_of
from triage.store.tables.agenda import agenda_entry, is_paused, wake
from triage.store.tables.commands import Channel, CommandRow, answer_command, unanswered_commands
from triage.store.tables.dispatches import withdraw_jobs
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.landings import did_not_hold
from triage.store.tables.marks import get_mark, set_mark

# The commands that, if written later, make each one moot. An explicit `fix` undoes no stop.
_UNDONE_BY = {
    "pause": ("resume", "fix"),
    "resume": ("pause", "stop"),
    "fix": ("pause",),
    "stop": ("resume",),
}


def group_of(session: Session, lead: InvestigationRow) -> list[InvestigationRow]:
    return [lead, *members_of(session, lead)]


def undone_by(session: Session, lead: InvestigationRow, command: CommandRow) -> CommandRow | None:
    """A command that says otherwise, and was written after this one though it came first."""
    if command.comment is None:
        return None
    rivals = select(CommandRow).where(
        CommandRow.investigation_id.in_([row.id for row in group_of(session, lead)]),
        CommandRow.name.in_(_UNDONE_BY[command.name]),
        CommandRow.admitted & (CommandRow.channel != Channel.SERVICE),
        CommandRow.written_at >= command.written_at,
    )
    later = [
        rival
        for rival in session.scalars(rivals)
        if _is_later(rival, command)
        and (rival.name != "fix" or get_mark(session, _explicit(rival)))
    ]
    return max(later, key=lambda rival: rival.place, default=None)


def _explicit(fix: CommandRow) -> str:
    return f"explicit-fix:{fix.id}"


def resume_for_fix(session: Session, lead: InvestigationRow, fix: CommandRow) -> None:
    """End the pause for a person's explicit `fix`, and any older pause that has yet to arrive."""
    set_mark(session, _explicit(fix), {"actor": fix.actor})
    if is_paused(session, lead.id) and not undone_by(session, lead, fix):
        set_paused(session, lead, False)


def _is_later(rival: CommandRow, command: CommandRow) -> bool:
    if rival.comment:
        return rival.place > command.place
    # GitHub counts whole seconds, so within one the order of arrival stands.
    return rival.written_at.replace(microsecond=0) > command.written_at


def set_paused(session: Session, lead: InvestigationRow, paused: bool, reason: str = "") -> None:
    for row in group_of(session, lead):
        agenda_entry(session, row.id).paused = paused
        if paused:
            withdraw_jobs(session, row.id, reason)
        wake(session, row.id)


def pause(session: Session, lead: InvestigationRow, command: CommandRow) -> list[Block]:
    already = is_paused(session, lead.id)
    set_paused(session, lead, True, f"paused by {command.actor}")
    return wording.paused(already)


def resume(session: Session, lead: InvestigationRow, command: CommandRow) -> list[Block]:
    was_paused = is_paused(session, lead.id)
    set_paused(session, lead, False)
    unheld = lead.stage == Stage.LANDED and did_not_hold(session, lead.id)
    if lead.stage == Stage.STOPPED:
        request_thread_update(session, lead)
    elif was_paused or not (lead.stage == Stage.FINISHED or unheld):
        waiting = [each for each in unanswered_commands(session, lead.id) if each is not command]
        return wording.resumed(was_paused, len(waiting))
    request_new_round(session, lead, "asked to start again", command.actor)
    return wording.started_again()


def stop(session: Session, lead: InvestigationRow, command: CommandRow) -> list[Block]:
    stop_group(session, lead, " ".join(command.text.split()) or "given up", command.actor)
    return wording.stopped()


def stop_group(session: Session, lead: InvestigationRow, reason: str, actor: str) -> None:
    """Stop the whole group, and have its threads closed. A pause outlasts their reopening."""
    for row in group_of(session, lead):
        stop_investigation(session, row, reason, actor)
        wake(session, row.id)
    request_thread_update(session, lead)


def stop_investigation(session: Session, row: InvestigationRow, reason: str, actor: str) -> None:
    """End one investigation's jobs, and answer the commands that wait for it."""
    withdraw_jobs(session, row.id, reason)
    change_stage(session, row, Event.STOPPED, reason, actor)
    for waiting in unanswered_commands(session, row.id):
        if waiting.name not in ("stop", "status"):
            text = markdown(wording.overtaken_by_stop(waiting.name, actor))
            answer_command(session, waiting.id, text, refused=True)


CONTROLS = {"pause": pause, "resume": resume, "stop": stop}
