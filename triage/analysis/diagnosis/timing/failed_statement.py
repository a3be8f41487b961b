"""The test's statement that failed, and the earlier ones that its values come from."""

import ast
from dataclasses import dataclass

from triage.analysis.diagnosis.case import Case
from triage.analysis.jobs.trials import Record
from triage.ingest.source.definitions import definition_of
from triage.ingest.source.source_file import CannotEdit, parse_for_editing
from triage.ingest.source.syntax import Function, line_range, names_in, own_statements, walk


@dataclass(frozen=True)
class FailedStatement:
    """A statement in the function of the test, as it is on main."""

    test: Function
    statement: ast.stmt

    @property
    def earlier(self) -> list[ast.stmt]:
        """The test's statements before it, at any depth."""
        return [each for each in own_statements(self.test) if each.lineno < self.statement.lineno]

    @property
    def sources(self) -> list[ast.stmt]:
        """The earlier statements that assign what it uses, directly or not, in their order."""
        found: list[ast.stmt] = []
        needed = names_in(self.statement)
        for each in reversed(self.earlier):
            parts = [each] if not hasattr(each, "body") else getattr(each, "items", [])
            names = [node for node in walk(*parts) if isinstance(node, ast.Name)]
            if any(isinstance(name.ctx, ast.Store) and name.id in needed for name in names):
                found.insert(0, each)
                needed |= names_in(*parts)
        return found


def failed_in(
    case: Case, file: str, test: Function, record: Record | None = None
) -> FailedStatement | None:
    """Find the statement of `test` through which CI's failure passes, or else that of `record`."""
    places = [(site.file, site.first_line) for site in case.sites]
    for error in record.errors if record else ():
        places += [(frame.file, frame.line) for frame in error.frames]
    for line in (line for path, line in places if path == file):
        if around := [each for each in own_statements(test) if line in line_range(each)]:
            return FailedStatement(test, around[-1])
    return None


def failed_statement(case: Case) -> FailedStatement | None:
    """Find the statement of the case's test through which the failure passes."""
    if (definition := definition_of(case.main, case.test)) is None:
        return None
    try:
        source = parse_for_editing(definition.file, case.main.read(definition.file) or "")
        return failed_in(case, definition.file, source.function_at(definition.first_line))
    except CannotEdit:
        return None
