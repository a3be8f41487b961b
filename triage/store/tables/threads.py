"""Threads: the pull requests and issues that the service keeps for an investigation."""

from datetime import datetime
from enum import StrEnum

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, Session, mapped_column

from triage.analysis.facts.stages import Stage
from triage.base.clock import now
from triage.store.columns import Table
from triage.store.lookup import find_all, find_last
from triage.store.tables.agenda import wake
from triage.store.tables.investigations import InvestigationRow


class ThreadRole(StrEnum):
    """What a thread is for."""

    DRAFT = "draft"
    UPSTREAM = "upstream"
    # An issue that holds the report, where there is no patch.
    TRACKING = "tracking"


class ThreadRow(Table):
    """One of our pull requests or issues, as it was last seen on GitHub."""

    __tablename__ = "threads"
    __table_args__ = (sql.UniqueConstraint("repository", "number"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    investigation_id: Mapped[int] = mapped_column(sql.ForeignKey("investigations.id"), index=True)
    role: Mapped[str]
    # In lower case.
    repository: Mapped[str]
    number: Mapped[int]
    url: Mapped[str]
    # As last seen on GitHub.
    is_open: Mapped[bool] = mapped_column(default=True)
    head: Mapped[str | None] = mapped_column(index=True)
    # Something has happened there since it was last read.
    has_news: Mapped[bool] = mapped_column(default=True)
    # When to read it even without news. Null for never.
    read_at: Mapped[datetime | None]
    # When it was closed, for as long as that may yet turn out to be a landing.
    undecided_since: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


def thread_at(session: Session, repository: str, number: int) -> ThreadRow | None:
    """Return our thread with that number on GitHub, if it is one of ours."""
    return find_last(session, ThreadRow, repository=repository.lower(), number=number)


def thread_of(session: Session, number: int, role: ThreadRole) -> ThreadRow | None:
    """Return an investigation's newest thread in that role."""
    return find_last(session, ThreadRow, investigation_id=number, role=role)


def threads_of(session: Session, number: int) -> list[ThreadRow]:
    """Return an investigation's threads, oldest first."""
    return find_all(session, ThreadRow, investigation_id=number)


def mark_thread_changed(session: Session, thread: ThreadRow) -> None:
    """Have a thread read again, and wake its investigation."""
    thread.has_news = True
    wake(session, thread.investigation_id)


def record_thread(
    session: Session,
    row: InvestigationRow,
    role: ThreadRole,
    repository: str,
    number: int,
    url: str,
) -> ThreadRow:
    """Store a thread, or move a known one to this investigation."""
    thread = thread_at(session, repository, number)
    thread = thread or ThreadRow(repository=repository.lower(), number=number, url=url, role=role)
    thread.investigation_id = row.id
    session.add(thread)
    return thread


def draft_thread(session: Session, number: int) -> ThreadRow | None:
    """Return an investigation's newest draft pull request."""
    return thread_of(session, number, ThreadRole.DRAFT)


def threads_at_commit(session: Session, commit: str) -> list[ThreadRow]:
    """Return the pull requests whose head is `commit`."""
    return find_all(session, ThreadRow, head=commit)


def repositories_with_threads(session: Session) -> list[str]:
    return list(session.scalars(sql.select(ThreadRow.repository).distinct()))


def count_open_drafts(session: Session, repository: str) -> int:
    """Count the drafts that await review. One whose change has landed may stay open."""
    ours = {"role": ThreadRole.DRAFT, "is_open": True, "repository": repository.lower()}
    drafts = sql.select(sql.func.count(ThreadRow.id)).filter_by(**ours).join(InvestigationRow)
    return session.scalar(drafts.where(InvestigationRow.stage != Stage.LANDED)) or 0
