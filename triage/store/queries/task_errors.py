"""The errors of periodic tasks by subject, each kept in the mark `trouble:TASK (SUBJECT)`."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from triage.store.tables.marks import MarkRow


def error_mark(task: str, subject: str) -> str:
    return f"trouble:{task} ({subject})"


def errors_of(session: Session, task: str) -> dict[str, dict[str, Any]]:
    """Return a task's stored errors, by the name of their mark."""
    own = select(MarkRow).where(MarkRow.name.startswith(f"trouble:{task} ("))
    return {row.name: row.value for row in session.scalars(own)}


def clear_errors(session: Session, marks: Collection[str]) -> None:
    session.execute(delete(MarkRow).where(MarkRow.name.in_(marks)))


def delete_old_errors(session: Session, before: datetime) -> None:
    """Delete old errors, since a subject that never comes up again has no success to clear it."""
    session.execute(delete(MarkRow).where(MarkRow.name.like("trouble:% (%)"), MarkRow.at < before))
