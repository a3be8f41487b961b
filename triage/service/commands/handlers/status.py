"""Answer `status` from what is stored, without waiting for the investigation's turn."""

from functools import partial

from sqlalchemy import select

from triage.reports.markdown import markdown
from triage.service.review.status_comment import status_of
from triage.service.runtime.state import Service
from triage.service.runtime.task_errors import TaskErrors
from triage.store.database import read_session
from triage.store.queries.investigations import load_investigation
from triage.store.tables.commands import CommandRow, answer_command


def answer_statuses(service: Service) -> None:
    waiting = select(CommandRow).filter_by(name="status", answered_at=None).order_by(CommandRow.id)
    with read_session(service.database) as session:
        asked = session.scalars(waiting).all()
    if asked:
        troubles = TaskErrors(service, "status")
        for command in asked:
            number = command.investigation_id or 0
            troubles.attempt(
                f"investigation {number}", partial(_answer, service, command.id, number)
            )


def _answer(service: Service, command: int, number: int) -> None:
    with read_session(service.database) as session:
        investigation = load_investigation(session, number)
        section = service.section_for(investigation.facts.request)
        text = markdown(status_of(session, investigation, section))
    with service.database.begin() as session:
        answer_command(session, command, text)
