"""Lift the time limit of Hypothesis that a test exceeds."""

import ast
from collections.abc import Iterator
from functools import partial

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.clues import clues_in
from triage.analysis.repair.candidate import Candidate, Preference
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.editing.edit import FileEdit
from triage.ingest.source.imports import resolve_name
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import Function, keyword, last_name, unparse


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield the patch that Hypothesis's own message suggests."""
    if cause.control and "deadlines" in cause.control.arm.conditions.instruments:
        shown = clues_in("\n".join(f"{e.exception} {e.message}" for e in cause.failing.errors))
        write = _allow_slow_data if "slow data" in shown else _lift_deadline
        yield from candidates(case.main, [partial(write, case.test)], Preference.AT_THE_CAUSE)


def _lift_deadline(test: str, draft: PatchDraft) -> tuple[str, str]:
    edit, function = draft.test(test)
    if present := _setting(edit, function, "deadline"):
        edit.replace(present, "None")
    else:
        _add_setting(edit, function, "deadline=None")
    return (
        f"Lift the Hypothesis deadline of {function.name}",
        f"`{function.name}` no longer limits how long one example may take.",
    )


def _allow_slow_data(test: str, draft: PatchDraft) -> tuple[str, str]:
    edit, function = draft.test(test)
    check = f"{edit.imported('hypothesis.HealthCheck')}.too_slow"
    match _setting(edit, function, "suppress_health_check"):
        case None:
            _add_setting(edit, function, f"suppress_health_check=[{check}]")
        case ast.List(elts=[*_, last]) | ast.Tuple(elts=[*_, last]):
            edit.append(last, check)
        case _:
            raise CannotEdit("the suppressed health checks are not written out")
    return (
        f"Allow slow data generation in {function.name}",
        f"`{function.name}` now suppresses Hypothesis's `too_slow` health check.",
    )


def _decorator(edit: FileEdit, function: Function, name: str) -> ast.Call | None:
    calls = (each for each in function.decorator_list if isinstance(each, ast.Call))
    named = (c for c in calls if resolve_name(edit.source, c.func).rpartition(".")[2] == name)
    return next(named, None)


def _setting(edit: FileEdit, function: Function, name: str) -> ast.expr | None:
    settings = _decorator(edit, function, "settings")
    return keyword(settings, name) if settings else None


def _add_setting(edit: FileEdit, function: Function, setting: str) -> None:
    source = edit.source
    if own := _decorator(edit, function, "settings"):
        if given := own.keywords or own.args:
            edit.append(given[-1], setting)
        else:
            edit.replace(own, f"{source.code(own.func)}({setting})")
        return
    settings = edit.imported("hypothesis.settings")
    for shared in function.decorator_list:
        # Settings that several tests share, from this file or another.
        value = source.constants.get(unparse(shared))
        is_named_so = not isinstance(shared, ast.Call) and "settings" in last_name(shared).lower()
        if last_name(value) == "settings" or is_named_so:
            edit.replace(shared, f"{settings}({source.code(shared)}, {setting})")
            return
    if (below := _decorator(edit, function, "given")) is None:
        raise CannotEdit("the test has no @given of its own")
    next_line = source.newline + source.before(below) + source.code(below)
    edit.replace(below, f"{settings}({setting}){next_line}")
