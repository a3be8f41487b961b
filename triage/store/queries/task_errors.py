"""The errors of periodic tasks, kept in the marks `trouble:TASK` and `trouble:TASK (SUBJECT)`."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import delete
from sqlalchemy.orm import Session

from triage.store.lookup import find_all
from triage.store.tables.marks import MarkRow


def error_mark(task: str, subject: str) -> str:
    return f"trouble:{task} ({subject})"


def errors_of(session: Session, task: str) -> dict[str, dict[str, Any]]:
    """Return a task's stored errors, by the name of their mark."""
    own = find_all(session, MarkRow, MarkRow.name.startswith(f"trouble:{task} ("))
    return {row.name: row.value for row in own}


def clear_errors(session: Session, marks: Collection[str]) -> None:
    session.execute(delete(MarkRow).where(MarkRow.name.in_(marks)))


def delete_old_errors(session: Session, before: datetime) -> None:
    """Delete old errors, since a subject that never comes up again has no success to clear it."""
    session.execute(delete(MarkRow).where(MarkRow.name.like("trouble:% (%)"), MarkRow.at < before))


def task_marks(session: Session) -> dict[str, MarkRow]:
    """Return each periodic task's mark, by the task's name. Its value is empty unless it fails."""
    marks = find_all(session, MarkRow, MarkRow.name.startswith("trouble:"))
    return {mark.name.removeprefix("trouble:"): mark for mark in marks}
