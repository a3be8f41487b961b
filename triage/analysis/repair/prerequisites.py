"""Have a test do for itself what it relied on an earlier test to do."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.editing.edit import FileEdit
from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.imports import global_names, resolve_name
from triage.ingest.source.source_file import CannotEdit, body_statements
from triage.ingest.source.syntax import Function

MOST_STEPS = 6


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield patches that repeat one of the prerequisites' steps, then one that repeats them all."""
    if cause.prerequisites:
        choices = [*(slice(n, n + 1) for n in range(MOST_STEPS)), slice(MOST_STEPS)]
        changes = (partial(_repeat, case.test, cause.prerequisites, steps) for steps in choices)
        yield from candidates(case.main, changes)


def _repeat(
    test: str, earlier_tests: Sequence[str], chosen: slice, draft: PatchDraft
) -> tuple[str, str]:
    edit, function = draft.test(test)
    earlier = [draft.test(each) for each in earlier_tests]
    if any(other is not edit for other, _ in earlier):
        raise CannotEdit("the earlier test's names are those of another file")
    steps = [code for _, other in earlier for code in _steps(edit, other)][chosen]
    if not steps or not all(edit.is_global(step, function) for step in steps):
        raise CannotEdit("there is no step to repeat")
    edit.at_start(function, steps)
    names = " and ".join(f"`{other.name}`" for _, other in earlier)
    return (
        f"Do the set-up that an earlier test did for {function.name}",
        f"`{function.name}` now begins with the set-up that it relied on {names} for.",
    )


def _steps(edit: FileEdit, function: Function) -> Iterator[str]:
    """Yield the unconditional calls and assignments that need none of the function's locals."""
    for statement in body_statements(function):
        for node in _effects(edit, statement):
            code = edit.source.code(node)
            if "\n" not in code and edit.is_global(code, function):
                yield code


def _effects(edit: FileEdit, node: ast.AST) -> Iterator[ast.stmt | ast.expr]:
    if isinstance(node, ast.Assign | ast.Call) and _reaches_outside(edit, node):
        yield node
    elif isinstance(node, ast.Assign | ast.Assert | ast.Expr | ast.Call | ast.Compare):
        for child in ast.iter_child_nodes(node):
            yield from _effects(edit, child)


def _reaches_outside(edit: FileEdit, node: ast.Assign | ast.Call) -> bool:
    if isinstance(node, ast.Assign):
        return not any(isinstance(target, ast.Name | ast.Tuple) for target in node.targets)
    name = resolve_name(edit.source, node.func)
    known = ast.unparse(node.func).partition(".")[0] in global_names(edit.source)
    return known and not is_assertion(node) and not name.startswith(("pytest.", "unittest."))
