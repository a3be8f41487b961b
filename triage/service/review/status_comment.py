"""Where a review stands, as one comment that is edited in place."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.base.document import Block
from triage.base.settings import RepositorySettings
from triage.reports.markdown import markdown
from triage.reports.review_status import ReviewState, status_report
from triage.service.review.tracking_issues import tracking_mark
from triage.service.runtime.context import ReconcileContext
from triage.service.upstream.status import status_blocks
from triage.store.database import read_session
from triage.store.queries.investigations import Investigation, load_investigation
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.commands import unanswered_commands
from triage.store.tables.iterations import findings_of, iterations_of
from triage.store.tables.marks import get_mark
from triage.store.tables.messages import MessageRow, queue_message
from triage.store.tables.threads import ThreadRole, ThreadRow, thread_of

# The commands that `carry_out` answers. The others are answered as they arrive.
CARRIED_OUT = ("fix", "accept", "skip", "rebase", "rerun", "bisect", "verify", "lgtm")


def status_of(
    session: Session,
    investigation: Investigation,
    section: RepositorySettings,
    look: ReconcileContext | None = None,
) -> list[Block]:
    """It holds no clock, so it changes only when something has happened.

    During a `look`, the agenda still holds what the one before it waited for.
    """
    number = investigation.id
    entry = session.get(AgendaRow, number) or AgendaRow()
    situation = ReviewState(
        investigation,
        section.review,
        section.review_repo if section.publish else None,
        thread_of(session, number, ThreadRole.DRAFT),
        entry,
        unanswered_commands(session, number, CARRIED_OUT),
        iterations_of(session, number),
        findings_of(session, number),
        waiting=look.waiting if look else entry.waiting,
        issues_are_off=bool(get_mark(session, tracking_mark(number)).get("off")),
    )
    return status_report(situation, status_blocks(session, investigation, section))


def update_status_comment(ctx: ReconcileContext) -> None:
    if not ctx.review_repo:
        return
    section, own = ctx.section, select(ThreadRow).filter_by(investigation_id=ctx.id)
    with read_session(ctx.service.database) as session:
        threads = {
            f"status:{thread.repository}#{thread.number}": thread
            for thread in session.scalars(own.where(ThreadRow.role != ThreadRole.UPSTREAM))
        }
        if not threads:
            return
        messages = select(MessageRow.key, MessageRow.body).where(MessageRow.key.in_(threads))
        said = dict(session.execute(messages).all())
        body = markdown(status_of(session, load_investigation(session, ctx.id), section, ctx))
    for key, thread in threads.items():
        if said.get(key) != body and (thread.is_open or key in said):
            with ctx.service.database.begin() as session:
                queue_message(session, key, thread.repository, thread.number, body)
