"""The shapes of query that most named queries have. `columns` are values that must be equal."""

from typing import TypeVar

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.store.columns import Table

Row = TypeVar("Row", bound=Table)
Condition = sql.ColumnExpressionArgument[bool]


def find_all(
    session: Session, table: type[Row], *conditions: Condition, **columns: object
) -> list[Row]:
    """Return the matching rows by primary key. With an id, that is the oldest first."""
    matching = sql.select(table).filter_by(**columns).where(*conditions)
    return list(session.scalars(matching.order_by(*table.__table__.primary_key)))


def find_last(
    session: Session, table: type[Row], *conditions: Condition, **columns: object
) -> Row | None:
    """Return the matching row with the highest id, which is the newest or the only one."""
    matching = sql.select(table).filter_by(**columns).where(*conditions)
    return session.scalar(matching.order_by(table.__table__.c.id.desc()).limit(1))
