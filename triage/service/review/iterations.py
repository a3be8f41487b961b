"""One iteration while it is under way. Its work is repeated after each wait, so it keeps notes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Stage
from triage.base.document import Block
from triage.investigation.context import StepContext
from triage.reports import replies
from triage.reports.markdown import markdown
from triage.service.fleet.routing import round_context
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.state import Waiting
from triage.store.columns import now
from triage.store.database import read_session
from triage.store.tables.commands import CommandRow, answer_command
from triage.store.tables.investigations import InvestigationRow, JobRow, RunRow
from triage.store.tables.iterations import IterationRow, add_iteration
from triage.store.tables.threads import ThreadRole, thread_at, thread_of

# The investigation has a result, which can be reviewed.
REVIEWABLE = (Stage.PROVED, Stage.IN_REVIEW, Stage.UPSTREAM, Stage.FINISHED)


class Refused(Exception):
    """It cannot be done. The text is for the person who asked, with code in backticks."""

    def __init__(self, text: str, *, retry: bool = False) -> None:
        """`retry` says that asking a model again might help."""
        super().__init__(text)
        self.retry = retry


@dataclass(frozen=True)
class ActiveIteration:
    ctx: ReconcileContext
    id: int
    number: int
    actor: str
    asked: str
    started_at: datetime
    # Of the investigation, as this look began.
    round: int

    @classmethod
    def of(cls, ctx: ReconcileContext, row: IterationRow) -> "ActiveIteration":
        return cls(ctx, row.id, row.number, row.actor, row.asked, row.started_at, ctx.row().round)

    def context(self) -> StepContext:
        """Each iteration has the whole runner time to itself."""
        return round_context(self.ctx, self.started_at)

    def noted(self, key: str) -> Any:
        with read_session(self.ctx.service.database) as session:
            return self.row(session).notes.get(key)

    def note(self, session: Session, key: str, value: Any) -> None:
        row = self.row(session)
        row.notes = row.notes | {key: value}

    def row(self, session: Session) -> IterationRow:
        return session.get_one(IterationRow, self.id)

    @contextmanager
    def storing(self) -> Iterator[tuple[Session, InvestigationRow]]:
        """For results, which are void if someone has stopped or restarted the work meanwhile."""
        with self.ctx.service.database.begin() as session:
            row = session.get_one(InvestigationRow, self.ctx.id)
            if row.stage not in REVIEWABLE or row.round != self.round:
                raise Waiting(None, 0)
            yield session, row

    def finish(self, session: Session, reply: list[Block], *, refused: bool = False) -> None:
        row, text = self.row(session), markdown(reply)
        if row.command_id:
            answer_command(session, row.command_id, text, refused=refused)
        finish_iteration(session, row, text)


def draft_head(session: Session, number: int) -> str | None:
    draft = thread_of(session, number, ThreadRole.DRAFT)
    return draft.head if draft else None


def commit_asked_about(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    """Evidence is made for the draft, and an answer upstream must not pass it off as upstream's."""
    comment = command.comment
    with read_session(turn.ctx.service.database) as session:
        asked = thread_at(session, comment.repository, comment.number) if comment else None
        draft = thread_of(session, turn.ctx.id, ThreadRole.DRAFT)
    if not (asked and asked.role == ThreadRole.UPSTREAM and asked.head and draft and draft.head):
        return []
    if asked.head == draft.head:
        return replies.said(replies.about_commit(asked.head))
    # A push may be on its way from one to the other.
    if asked.has_news or draft.has_news:
        raise Waiting(None, 0)
    raise Refused(replies.draft_differs(command.name, asked.head, draft.head))


def iteration_for(session: Session, number: int, command: CommandRow) -> IterationRow:
    row = session.scalar(select(IterationRow).filter_by(command_id=command.id))
    if row is None:
        row = add_iteration(session, number, command.name, command.actor, command.text)
        row.command_id, row.commit_before = command.id, draft_head(session, number)
    return row


def finish_iteration(session: Session, row: IterationRow, reply: str | None) -> None:
    made = select(func.count(RunRow.id)).join(JobRow)
    own = (JobRow.investigation_id == row.investigation_id, RunRow.finished_at >= row.started_at)
    row.runs = session.scalar(made.where(*own)) or 0
    row.commit_after = row.commit_after or draft_head(session, row.investigation_id)
    row.reply, row.finished_at = reply, now()
