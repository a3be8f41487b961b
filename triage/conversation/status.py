"""Answer `status` from what is stored, without waiting for the investigation's turn."""

from functools import partial

from sqlalchemy import select

from triage.conversation.troubles import Troubles
from triage.reports.markdown import markdown
from triage.review.status import status_of
from triage.service.core import Service
from triage.store.commands import CommandRow, answer
from triage.store.database import reading
from triage.store.reading import standing_of


def answer_statuses(service: Service) -> None:
    waiting = select(CommandRow).filter_by(name="status", answered_at=None).order_by(CommandRow.id)
    with reading(service.database) as session:
        asked = session.scalars(waiting).all()
    if asked:
        troubles = Troubles(service, "status")
        for command in asked:
            number = command.investigation_id or 0
            troubles.attempt(
                f"investigation {number}", partial(_answer, service, command.id, number)
            )


def _answer(service: Service, command: int, number: int) -> None:
    with reading(service.database) as session:
        standing = standing_of(session, number)
        section = service.section_for(standing.dossier.request)
        text = markdown(status_of(session, standing, section))
    with service.database.begin() as session:
        answer(session, command, text)
