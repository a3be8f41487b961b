"""Review iterations: who asked what, what came of it, and the findings that they dealt with."""

from datetime import datetime

import sqlalchemy as sql
from sqlalchemy.orm import Mapped, mapped_column

from triage.store.columns import Table, now


class IterationRow(Table):
    __tablename__ = "iterations"
    __table_args__ = (sql.UniqueConstraint("investigation_id", "number"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    investigation_id: Mapped[int] = mapped_column(sql.ForeignKey("investigations.id"))
    # From 1, within the investigation.
    number: Mapped[int]
    command_id: Mapped[int | None] = mapped_column(sql.ForeignKey("commands.id"))
    actor: Mapped[str]
    # The command's name, and what was asked.
    kind: Mapped[str]
    asked: Mapped[str]
    commit_before: Mapped[str | None]
    commit_after: Mapped[str | None]
    # The last patch that it put through the gate, with the verdict.
    patch_id: Mapped[int | None] = mapped_column(sql.ForeignKey("patches.id"))
    runs: Mapped[int] = mapped_column(default=0)
    # Markdown.
    reply: Mapped[str | None]
    started_at: Mapped[datetime] = mapped_column(default=now)
    finished_at: Mapped[datetime | None]


class FindingRow(Table):
    __tablename__ = "findings"
    id: Mapped[int] = mapped_column(primary_key=True)
    investigation_id: Mapped[int] = mapped_column(sql.ForeignKey("investigations.id"), index=True)
    comment_id: Mapped[int | None] = mapped_column(sql.ForeignKey("comments.id"))
    author: Mapped[str]
    # "request" or "question".
    kind: Mapped[str]
    text: Mapped[str]
    url: Mapped[str | None]
    # "open", "resolved" or "declined", and why, with the link that shows it.
    state: Mapped[str]
    reason: Mapped[str | None]
    proof_url: Mapped[str | None]
    # The numbers of the iterations that first saw it and that settled it.
    raised_in: Mapped[int | None]
    settled_in: Mapped[int | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
