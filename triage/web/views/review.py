"""What people asked of an investigation, and what came of it."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.reports.iterations import finding_label
from triage.store.queries.investigations import Investigation
from triage.store.tables.commands import CommandRow
from triage.store.tables.iterations import findings_of, iterations_of

MOST_COMMANDS = 100
View = TypeVar("View", "FindingView", "IterationView", "CommandView")


@dataclass(frozen=True)
class FindingView:
    id: int
    author: str
    kind: str
    text: str
    url: str | None
    state: str
    label: str
    reason: str | None
    proof_url: str | None


@dataclass(frozen=True)
class IterationView:
    id: int
    number: int
    kind: str
    actor: str
    asked: str
    commit_before: str | None
    commit_after: str | None
    patch_id: int | None
    verdict: str | None
    runs: int
    # Markdown.
    reply: str | None
    started_at: datetime
    finished_at: datetime | None
    findings: list[FindingView]


@dataclass(frozen=True)
class CommandView:
    """`answer` is Markdown, and null until there is one."""

    id: int
    name: str
    text: str
    actor: str
    channel: str
    written_at: datetime
    answer: str | None
    refused: bool
    url: str | None


@dataclass(frozen=True)
class ReviewView:
    iterations: list[IterationView]
    # Those that no iteration has taken up.
    findings: list[FindingView]

    @property
    def still_open(self) -> list[FindingView]:
        within = (finding for each in self.iterations for finding in each.findings)
        return [finding for finding in (*within, *self.findings) if finding.state == "open"]


def _copied(view: type[View], row: object, **given: Any) -> View:
    names = (field.name for field in fields(view) if field.name not in given)
    return view(**{name: getattr(row, name) for name in names}, **given)


def command_of(row: CommandRow) -> CommandView:
    return _copied(CommandView, row, url=row.comment.url if row.comment else None)


def commands_of(session: Session, investigation: Investigation) -> list[CommandView]:
    ours = CommandRow.investigation_id.in_([part.id for part in investigation.parts])
    newest = sql.select(CommandRow).where(ours).order_by(CommandRow.id.desc())
    return list(map(command_of, session.scalars(newest.limit(MOST_COMMANDS))))


def review_of(session: Session, investigation: Investigation) -> ReviewView:
    rows = iterations_of(session, investigation.id)
    within: dict[tuple[int, int | None], list[FindingView]] = {
        (row.investigation_id, row.number): [] for row in rows
    }
    questions = {row.notes.get("comment"): row.number for row in rows if row.kind == "question"}
    apart: list[FindingView] = []
    for finding in findings_of(session, investigation.id):
        asked_in = questions.get(finding.comment_id) if finding.kind == "question" else None
        place = (finding.investigation_id, asked_in or finding.raised_in)
        within.get(place, apart).append(_copied(FindingView, finding, label=finding_label(finding)))
    return ReviewView(
        [
            _copied(IterationView, row, findings=within[row.investigation_id, row.number])
            for row in rows
        ],
        apart,
    )
