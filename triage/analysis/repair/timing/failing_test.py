"""Find the failed statement in a draft, and read what the code around it promises."""

import ast
from collections.abc import Iterator

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.timing.failed_statement import FailedStatement, failed_in
from triage.analysis.repair.editing.draft import PatchDraft
from triage.analysis.repair.editing.edit import FileEdit
from triage.ingest.source.source_file import CannotEdit, parse_source
from triage.ingest.source.syntax import Function, calls_in, last_name


def failing_test(case: Case, cause: Cause, draft: PatchDraft) -> tuple[FileEdit, FailedStatement]:
    """Return the edit of the test's file, and the failed statement of the test or its coroutine."""
    edit, function = draft.test(case.test)
    coroutines = [node for node in function.body if isinstance(node, ast.AsyncFunctionDef)]
    path, failure = edit.source.path, cause.failing.failure
    found = (failed_in(case, path, each, failure) for each in (*coroutines, function))
    failed = next(filter(None, found), None)
    if failed is None:
        raise CannotEdit("the failure does not pass through the test's own function")
    return edit, failed


def description(function: Function) -> str:
    """Return a function's name and docstring as words in lower case."""
    text = f"{function.name}. {ast.get_docstring(function) or ''}"
    return " ".join(text.replace("_", " ").lower().split())


def called_by(case: Case, test: Function) -> Iterator[Function]:
    """Yield the project's functions that have the name of one that the test calls."""
    called = set(map(last_name, calls_in(test)))
    names = sorted(name for name in called if name and not name.startswith("assert"))
    files = {file for name in names for file in case.main.files_with(f"def {name}(")[:3]}
    for file in sorted(files):
        for statement in parse_source(case.main.read(file) or "").statements:
            if isinstance(statement.node, Function) and statement.node.name in names:
                yield statement.node
