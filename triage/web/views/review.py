"""What people asked of an investigation, and what came of it."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.reports.iterations import finding_label
from triage.store.commands import CommandRow
from triage.store.iterations import findings_of, iterations_of
from triage.store.reading import Standing

MOST_COMMANDS = 100
View = TypeVar("View", "Finding", "Iteration", "Command")


@dataclass(frozen=True)
class Finding:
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
class Iteration:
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
    findings: list[Finding]


@dataclass(frozen=True)
class Command:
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
class Review:
    iterations: list[Iteration]
    # Those that no iteration has taken up.
    findings: list[Finding]

    @property
    def still_open(self) -> list[Finding]:
        within = (finding for each in self.iterations for finding in each.findings)
        return [finding for finding in (*within, *self.findings) if finding.state == "open"]


def _copied(view: type[View], row: object, **given: Any) -> View:
    names = (field.name for field in fields(view) if field.name not in given)
    return view(**{name: getattr(row, name) for name in names}, **given)


def command_of(row: CommandRow) -> Command:
    return _copied(Command, row, url=row.comment.url if row.comment else None)


def commands_of(session: Session, standing: Standing) -> list[Command]:
    ours = CommandRow.investigation_id.in_([part.id for part in standing.parts])
    newest = sql.select(CommandRow).where(ours).order_by(CommandRow.id.desc())
    return list(map(command_of, session.scalars(newest.limit(MOST_COMMANDS))))


def review_of(session: Session, standing: Standing) -> Review:
    rows = iterations_of(session, standing.id)
    within: dict[tuple[int, int | None], list[Finding]] = {
        (row.investigation_id, row.number): [] for row in rows
    }
    questions = {row.notes.get("comment"): row.number for row in rows if row.kind == "question"}
    apart: list[Finding] = []
    for finding in findings_of(session, standing.id):
        asked_in = questions.get(finding.comment_id) if finding.kind == "question" else None
        place = (finding.investigation_id, asked_in or finding.raised_in)
        within.get(place, apart).append(_copied(Finding, finding, label=finding_label(finding)))
    return Review(
        [
            _copied(Iteration, row, findings=within[row.investigation_id, row.number])
            for row in rows
        ],
        apart,
    )
