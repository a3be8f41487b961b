"""An approval is for one commit. Once either branch has another, upstream must not claim it."""

from sqlalchemy.orm import Session

from triage.github.faults import UnavailableError
from triage.github.pull_requests import read_pull, update_pull
from triage.investigation.stages import Event, Stage
from triage.reports.upstream_notes import cannot_retract
from triage.reports.upstream_text import retracted
from triage.service.work import Work
from triage.store.database import reading
from triage.store.investigations import move
from triage.store.landings import UNSOUND, ApprovalRow, last_approval, last_landing, void
from triage.store.messages import say
from triage.store.tables import InvestigationRow
from triage.store.threads import Role, ThreadRow, thread_of


def settle_approval(session: Session, number: int) -> None:
    """Void it if it has lapsed, and make the stage agree."""
    approval, row = last_approval(session, number), session.get_one(InvestigationRow, number)
    if approval is None or row.stage == Stage.LANDED:
        return
    upstream = session.get(ThreadRow, approval.thread_id) if approval.thread_id else None
    draft = thread_of(session, number, Role.DRAFT)
    for thread, name in ((upstream, "the upstream pull request"), (draft, "the draft")):
        if thread and thread.head and thread.head != approval.commit:
            void(approval, f"{thread.head[:10]} was pushed to {name} afterwards")
    is_closed = upstream and not upstream.is_open and not upstream.undecided_since
    landing = last_landing(session, number)
    if is_closed and not (landing and landing.thread_id == approval.thread_id):
        void(approval, "its pull request was closed")
    if approval.voided_because and row.stage == Stage.UPSTREAM:
        move(session, row, Event.APPROVAL_VOIDED, approval.voided_because, "triage")
    # As when the work is revived, or a new round has proved the same commit.
    if not approval.voided_at and row.stage == Stage.IN_REVIEW and upstream and upstream.is_open:
        move(session, row, Event.APPROVED, upstream.url, approval.approver)


def retract(work: Work) -> None:
    with reading(work.service.database) as session:
        approval = last_approval(session, work.id)
        if not (approval and approval.voided_at and approval.thread_id) or approval.retracted:
            return
        thread = session.get_one(ThreadRow, approval.thread_id)
        draft = thread_of(session, work.id, Role.DRAFT)
    if not thread.is_open:
        return
    github, refused = work.service.github(), False
    body = read_pull(github, thread.repository, thread.number).body
    if (wanted := retracted(body, approval)) != body:
        try:
            update_pull(github, thread.repository, thread.number, body=wanted)
        except UnavailableError:
            refused = True
    with work.service.database.begin() as session:
        session.get_one(ApprovalRow, approval.id).retracted = True
        if refused and draft:
            text = cannot_retract(approval, thread.url)
            key = f"void:{approval.id}" + ":refuted" * (approval.voided_because in UNSOUND)
            say(session, key, draft.repository, draft.number, text)
