"""Collect garbage before a test counts objects or looks at a weak reference."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.timing.collection import may_matter
from triage.analysis.diagnosis.timing.failed_statement import FailedStatement
from triage.analysis.repair.candidate import Candidate, Preference
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.editing.function_roles import role_of
from triage.analysis.repair.timing.failing_test import description, failing_test
from triage.ingest.source.source_file import CannotEdit, SourceFile, body_statements
from triage.ingest.source.syntax import Function, assigned, calls_in, unparse

MOST_PLACES = 3
_NEEDS_NO_COLLECTOR = re.compile(r"cycl|refcount|reference count|immediate|prompt|at once|out gc")


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield patches that call `gc.collect()`, where garbage or its collection is the cause."""
    collector = cause.failing.arm.conditions.instruments.get("collector")
    leaked = any(leak.kind == "garbage" for leak in cause.confirmed_leaks)
    if collector is not None or leaked:
        its_own = collector == {} and not cause.polluters
        writers = [partial(_collect, case, cause, its_own, n) for n in range(MOST_PLACES)]
        yield from candidates(case.main, writers)
    elif cause.polluters and may_matter(case):
        # Garbage that no comparison of state can see, such as a tensor's.
        yield from candidates(case.main, [partial(_collect_before_baseline, case, cause)])


def _is_baseline(failed: FailedStatement, statement: ast.stmt) -> bool:
    later = [each for each in (*failed.sources, failed.statement) if each.lineno > statement.lineno]
    return not set(map(unparse, calls_in(statement))).isdisjoint(map(unparse, calls_in(*later)))


def _baselines_in_set_up(source: SourceFile, failed: FailedStatement) -> list[ast.stmt]:
    """Return the statements of the class's set-up that take a reading which the test repeats."""
    methods = getattr(source.class_of(failed.test), "body", ())
    set_ups = (m for m in methods if isinstance(m, Function) and role_of(source, m) == "set-up")
    return [s for method in set_ups for s in method.body if assigned(s) and _is_baseline(failed, s)]


def _collect_before_baseline(case: Case, cause: Cause, draft: PatchDraft) -> tuple[str, str]:
    edit, failed = failing_test(case, cause, draft)
    sources = [*failed.sources, *_baselines_in_set_up(edit.source, failed)]
    if not any(_is_baseline(failed, each) for each in sources):
        raise CannotEdit("the test does not compare two readings")
    return _collect(case, cause, False, 0, draft)


def _collect(
    case: Case, cause: Cause, its_own: bool, rank: int, draft: PatchDraft
) -> tuple[str, str]:
    """Collect before the last reading if the garbage is the test's own, else before the first."""
    edit, failed = failing_test(case, cause, draft)
    test = failed.test
    if its_own and _NEEDS_NO_COLLECTOR.search(description(test)):
        raise CannotEdit("the test is there to show that no collection is needed")
    if its_own:
        places = [failed.statement, *reversed(failed.sources)]
    else:
        sources = [*failed.sources, *_baselines_in_set_up(edit.source, failed)]
        places = sorted(sources, key=lambda each: not _is_baseline(failed, each))
        places = [*places[: MOST_PLACES - 1], body_statements(test)[0]]
    if rank >= len(places):
        raise CannotEdit("there is no further place")
    edit.insert_before(places[rank], [f"{edit.name('gc', 'collect', places[rank])}()"])
    # A warning means that something was left open, which is better closed.
    warns = any("ResourceWarning" in error.message for error in cause.failing.errors)
    draft.preference = (Preference.INDIRECT if warns else Preference.AT_THE_CAUSE) - rank
    return (
        f"Collect garbage first in {test.name}",
        f"`{test.name}` now calls `gc.collect()` before it looks at what is alive.",
    )
