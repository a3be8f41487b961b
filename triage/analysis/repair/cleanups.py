"""Have the polluter put back the state that it leaks."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair import temporary_folders
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.editing.draft import CandidateWriter, PatchDraft, candidates
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.function_roles import role_of
from triage.analysis.repair.editing.idioms import (
    AddCleanupIdiom,
    BlockIdiom,
    CleanupIdiom,
    FixtureIdiom,
    idioms_for,
    nth_idiom,
)
from triage.analysis.repair.restorers import Restoration, restore
from triage.analysis.repair.trial_patches import one_failing_run
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import Function


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield clean-ups for the confirmed leaks, in the polluter or around the tests beside it."""
    if cause.confirmed_leaks:
        yield from candidates(case.main, _changes(case, cause))


def _changes(case: Case, cause: Cause) -> Iterator[CandidateWriter]:
    leaks = cause.confirmed_leaks
    if cause.failing.arm.conditions.commit != case.plain.commit:
        leaks = tuple(replace(leak, stack=()) for leak in leaks)
    places = [leak.name for leak in leaks if leak.module == "files"]
    if any(map(case.profile.is_compile_cache, places)):
        return
    if len(places) == len(leaks):
        polluting = replace(one_failing_run(case, cause).conditions, target=leaks[0].polluter)
        yield from temporary_folders.changes(case, polluting, places)
    yield partial(_in_polluter, leaks, 0, False)
    # Other tests beside the polluter often leak the same state.
    yield partial(_around_every_test, leaks)
    yield partial(_in_polluter, leaks, 0, True)
    yield partial(_in_polluter, leaks, 1, True)


def _origin(draft: PatchDraft, leak: Leak) -> tuple[FileEdit, Function, ast.stmt | None]:
    """Find the test, set-up or fixture that made the change, and the statement that did."""
    for frame in leak.stack:
        try:
            edit = draft.edit(frame.file)
            function = edit.source.function_at(frame.line)
        except CannotEdit:
            continue
        statement = edit.source.statement_at(frame.line)
        if role_of(edit.source, function) != "helper" and statement is not function:
            return edit, function, statement
    return *draft.test(leak.polluter), None


def _in_polluter(
    leaks: Sequence[Leak], choice: int, plain: bool, draft: PatchDraft
) -> tuple[str, str]:
    """Undo each leak in the function that made it, in that function's idiom number `choice`."""
    by_function: dict[tuple[FileEdit, Function], list[tuple[Leak, ast.stmt | None]]] = {}
    for leak in leaks:
        edit, function, statement = _origin(draft, leak)
        by_function.setdefault((edit, function), []).append((leak, statement))
    for (edit, function), made in by_function.items():
        at = _before_all(function, [statement for _, statement in made])
        # A `with` block is how a context manager is usually kept in force.
        managers = all(leak.kind == "context" for leak, _ in made)
        idiom = nth_idiom(choice, edit, function, at)
        if managers and not plain and BlockIdiom in idioms_for(edit, function):
            idiom = BlockIdiom(edit, function, at)
        for leak, statement in made:
            restore(Restoration(idiom, leak, statement, plain))
        idiom.finish()
    names = [function.name for _, function in by_function]
    who = " and ".join(f"`{name}`" for name in names)
    return f"Restore the state that {names[0]} changes", _undone(leaks, who)


def _before_all(function: Function, statements: list[ast.stmt | None]) -> ast.stmt | None:
    """Return the statement of the function's own body that holds the first of them."""
    if None in statements:
        return None
    first = min(statement.lineno for statement in statements if statement)
    return [statement for statement in function.body if statement.lineno <= first][-1]


def _around_every_test(leaks: Sequence[Leak], draft: PatchDraft) -> tuple[str, str]:
    edit, test = draft.test(leaks[0].polluter)
    owner = edit.source.class_of(test)

    def restore_all(idiom: CleanupIdiom) -> None:
        for leak in leaks:
            restore(Restoration(idiom, leak, None, plain=True))

    if owner and AddCleanupIdiom in idioms_for(edit, test):
        methods = [node for node in owner.body if isinstance(node, Function)]
        present = next((method for method in methods if method.name == "setUp"), None)
        idiom: CleanupIdiom = AddCleanupIdiom(edit, present or _scaffold("def setUp(self): pass"))
        restore_all(idiom)
        if present:
            idiom.finish()
        else:
            body = [f"\t{line}" for line in ("super().setUp()", *idiom.lines)]
            edit.insert_before(methods[0], ["def setUp(self):", *body, ""])
    else:
        name = edit.free_name("restore_state", test)
        idiom = FixtureIdiom(edit, _scaffold(f"@fixture\ndef {name}(): pass"))
        restore_all(idiom)
        head = [
            f"@{edit.name('pytest', 'fixture')}(autouse=True)",
            f"def {name}({', '.join(dict.fromkeys(idiom.fixtures))}):",
        ]
        edit.insert_before(owner or test, [*head, *(f"\t{line}" for line in idiom.lines), "", ""])
    return (
        f"Restore shared state after each test beside {test.name}",
        _undone(leaks, f"`{test.name}` and the tests beside it"),
    )


def _scaffold(code: str) -> Function:
    """Parse a stand-in for a function that is yet to be written."""
    function = ast.parse(code).body[0]
    assert isinstance(function, Function)
    return function


def _undone(leaks: Sequence[Leak], who: str) -> str:
    what = ", ".join(leak.description.partition(" (")[0].replace("`", "'") for leak in leaks)
    return f"The patch adds a clean-up to {who} for {what}."
