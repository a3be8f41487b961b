"""Pause or stop an investigation, together with all tests that share its cause."""

from sqlalchemy.orm import Session

from triage.analysis.facts.commands import QUEUED_COMMANDS
from triage.analysis.facts.stages import Event
from triage.base.document import Paragraph, code
from triage.reports.markdown import markdown
from triage.service.runtime.thread_state import request_thread_update
from triage.store.queries.transitions import change_stage, members_of
from triage.store.tables.agenda import agenda_entry, wake
from triage.store.tables.commands import answer_command, unanswered_commands
from triage.store.tables.dispatches import withdraw_jobs
from triage.store.tables.investigations import InvestigationRow


def group_of(session: Session, lead: InvestigationRow) -> list[InvestigationRow]:
    """Return a lead investigation and those that have joined it."""
    return [lead, *members_of(session, lead)]


def set_paused(session: Session, lead: InvestigationRow, paused: bool, reason: str = "") -> None:
    """Pause the whole group and withdraw its jobs, or end its pause."""
    for row in group_of(session, lead):
        agenda_entry(session, row.id).paused = paused
        if paused:
            withdraw_jobs(session, row.id, reason)
        wake(session, row.id)


def stop_group(session: Session, lead: InvestigationRow, reason: str, actor: str) -> None:
    """Stop the whole group, and have its threads closed. A paused group stays paused."""
    for row in group_of(session, lead):
        stop_investigation(session, row, reason, actor)
        wake(session, row.id)
    request_thread_update(session, lead)


def stop_investigation(session: Session, row: InvestigationRow, reason: str, actor: str) -> None:
    """Stop one investigation: withdraw its jobs, and answer the commands that wait for it."""
    withdraw_jobs(session, row.id, reason)
    change_stage(session, row, Event.STOPPED, reason, actor)
    for waiting in unanswered_commands(session, row.id, QUEUED_COMMANDS):
        text = (
            f"{code(actor)} stopped the investigation before this {code(waiting.name)} was "
            f"finished. {code('/agent resume')} starts it again."
        )
        answer_command(session, waiting.id, markdown([Paragraph(text, "Not done.")]), refused=True)
