"""A command in the transaction that stores it, as a handler's `on_arrival` gets it."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from triage.analysis.facts.commands import COMMANDS_BY_NAME
from triage.base.document import Block, Paragraph, code
from triage.service.runtime.controls import group_of
from triage.store.tables.commands import CommandRow, commands_by_people
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.marks import get_mark


@dataclass(frozen=True)
class IncomingCommand:
    """A command that has just been stored and admitted."""

    session: Session
    row: CommandRow
    # A `fix` that was read from free text or a question.
    implied: bool

    @property
    def lead(self) -> InvestigationRow:
        """The investigation that leads its group. Other people's pull requests have none."""
        return self.session.get_one(InvestigationRow, self.row.investigation_id)

    def overridden(self) -> list[Block] | None:
        """Return a reply if a contrary command was written after this one but arrived first."""
        session, command = self.session, self.row
        if command.comment is None:
            return None
        group = [row.id for row in group_of(session, self.lead)]
        names = COMMANDS_BY_NAME[command.name].overridden_by
        later = [
            rival
            for rival in commands_by_people(session, group, names, command.written_at)
            if _is_later(rival, command)
            if rival.name != "fix" or get_mark(session, explicit_fix_mark(rival))
        ]
        if not later:
            return None
        last = max(later, key=lambda rival: rival.sort_key)
        newer = f"a newer {code(last.name)} by {code(last.actor)}"
        text = f"This {code(command.name)} arrived after {newer}, which stands."
        return [Paragraph(text, "Nothing was changed.")]


def explicit_fix_mark(fix: CommandRow) -> str:
    """Name the mark that tells a `fix` that ends a pause from one that was only implied."""
    return f"explicit-fix:{fix.id}"


def _is_later(rival: CommandRow, command: CommandRow) -> bool:
    if rival.comment:
        return rival.sort_key > command.sort_key
    # GitHub counts whole seconds, so within one the order of arrival stands.
    return rival.written_at.replace(microsecond=0) > command.written_at
