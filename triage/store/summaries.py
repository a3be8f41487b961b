"""One row an investigation, with what the dashboard filters and sorts by."""

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table


class SummaryRow(Table):
    __tablename__ = "summaries"
    investigation_id: Mapped[int] = mapped_column(
        sql.ForeignKey("investigations.id"), primary_key=True
    )
