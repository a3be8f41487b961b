"""Where a review stands, as one comment that is edited in place."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.reports.document import Block
from triage.reports.markdown import markdown
from triage.reports.review_status import Situation, status_report
from triage.review.tracking import tracking_mark
from triage.service.work import Work
from triage.settings import RepositorySettings
from triage.store.agenda import AgendaRow
from triage.store.commands import unanswered
from triage.store.database import reading
from triage.store.iterations import findings_of, iterations_of
from triage.store.marks import mark
from triage.store.messages import MessageRow, say
from triage.store.reading import Standing, standing_of
from triage.store.threads import Role, ThreadRow, thread_of
from triage.upstream.status import status_blocks

# The commands that `carry_out` answers. The others are answered as they arrive.
CARRIED_OUT = ("fix", "accept", "skip", "rebase", "rerun", "bisect", "verify", "lgtm")


def status_of(
    session: Session, standing: Standing, section: RepositorySettings, look: Work | None = None
) -> list[Block]:
    """It holds no clock, so it changes only when something has happened.

    During a `look`, the agenda still holds what the one before it waited for.
    """
    number = standing.id
    entry = session.get(AgendaRow, number) or AgendaRow()
    situation = Situation(
        standing,
        section.review,
        section.review_repo if section.publish else None,
        thread_of(session, number, Role.DRAFT),
        entry,
        unanswered(session, number, CARRIED_OUT),
        iterations_of(session, number),
        findings_of(session, number),
        waiting=look.waiting if look else entry.waiting,
        issues_are_off=bool(mark(session, tracking_mark(number)).get("off")),
    )
    return status_report(situation, status_blocks(session, standing, section))


def show_status(work: Work) -> None:
    if not work.review_repo:
        return
    section, own = work.section, select(ThreadRow).filter_by(investigation_id=work.id)
    with reading(work.service.database) as session:
        threads = {
            f"status:{thread.repository}#{thread.number}": thread
            for thread in session.scalars(own.where(ThreadRow.role != Role.UPSTREAM))
        }
        if not threads:
            return
        messages = select(MessageRow.key, MessageRow.body).where(MessageRow.key.in_(threads))
        said = dict(session.execute(messages).all())
        body = markdown(status_of(session, standing_of(session, work.id), section, work))
    for key, thread in threads.items():
        if said.get(key) != body and (thread.is_open or key in said):
            with work.service.database.begin() as session:
                say(session, key, thread.repository, thread.number, body)
