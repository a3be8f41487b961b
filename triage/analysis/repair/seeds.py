"""Seed the generators from which a test draws."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, get_args

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.shell import SEEDERS
from triage.analysis.repair.candidate import Candidate, Preference
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.function_roles import setups_of
from triage.ingest.source.imports import resolve_name
from triage.ingest.source.source_file import CannotEdit, body_statements
from triage.ingest.source.syntax import Function, arguments, calls_in

# How far out from the test the numbers are drawn.
Reach = Literal["test", "set-up", "file"]
SEEDS = (0, 1, 2, 3, 42)
# Called with no seed, these take one from the system.
_SELF_SEEDING = {
    *("random.Random", "random.seed", "numpy.random.seed", "numpy.random.default_rng"),
    *(f"numpy.random.{name}" for name in ("RandomState", "SeedSequence", "PCG64", "MT19937")),
}


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield patches that set a seed: in the test, its set-up, or else its file."""
    for distance, reach in enumerate(get_args(Reach)):
        changes = [partial(_seed, case.test, cause.random_sources, reach, seed) for seed in SEEDS]
        yield from candidates(case.main, changes, distance * Preference.INDIRECT)


def _seed(
    test: str, sources: Sequence[str], reach: Reach, seed: int, draft: PatchDraft
) -> tuple[str, str]:
    edit, function = draft.test(test)
    hosts = [function] if reach == "test" else setups_of(edit.source, function)
    if reach == "set-up" and not hosts:
        raise CannotEdit("the test has no set-up")
    scopes: list[ast.AST] = (
        [function, *hosts] if reach != "file" else _outside_tests(edit, function)
    )
    calls = dict.fromkeys(call for call in calls_in(*scopes) if _is_unseeded(edit, call))
    # Generators with one seed would all draw the same numbers.
    for offset, call in enumerate(calls):
        edit.replace(call, f"{edit.source.code(call.func)}({seed + offset})")
    named = {resolve_name(edit.source, call.func) for call in calls}
    shared = [name for name in sources if name in SEEDERS and f"{name}.seed" not in named]
    at = _first_draw(edit) if reach == "file" else body_statements(hosts[0])[0]
    if at and reach == "set-up" and "super()" in edit.source.code(at):
        at = body_statements(hosts[0])[:2][-1]
    if shared and at:
        edit.insert_before(at, [f"{edit.name(*SEEDERS[name], at)}({seed})" for name in shared])
    what = ", ".join(f"`{name}`" for name in sorted({*named, *(shared if at else ())}))
    return (
        f"Seed the random numbers of {function.name}",
        f"`{function.name}` now has a fixed seed for {what}.",
    )


def _members(statement: ast.stmt) -> list[ast.stmt]:
    return statement.body if isinstance(statement, ast.ClassDef) else [statement]


def _outside_tests(edit: FileEdit, test: Function) -> list[ast.AST]:
    """Return the test, and all in its file that is no other test."""
    statements = (member for node in edit.source.tree.body for member in _members(node))
    return [s for s in statements if s is test or not getattr(s, "name", "").startswith("test")]


def _is_unseeded(edit: FileEdit, call: ast.Call) -> bool:
    seedless = all(isinstance(a, ast.Constant) and a.value is None for a in arguments(call))
    return seedless and resolve_name(edit.source, call.func) in _SELF_SEEDING


def _first_draw(edit: FileEdit) -> ast.stmt | None:
    """Find the first statement that draws as the file is imported or a class is set up."""
    for statement in edit.source.tree.body:
        for member in _members(statement):
            if getattr(member, "name", "") in ("setUpClass", "setup_class", "setUpModule"):
                assert isinstance(member, Function)
                return body_statements(member)[0]
            names = (resolve_name(edit.source, call.func) for call in calls_in(member))
            if not isinstance(member, Function) and any("rand" in name for name in names):
                return statement
    return None
