"""Make a test proof against a tick of the clock: read it once, freeze it, or allow for the tick."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

from triage.analysis.diagnosis.activity import activity_of
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.contrast import fails
from triage.analysis.diagnosis.timing.clock import is_tick, splits_one_call
from triage.analysis.diagnosis.timing.failed_statement import FailedStatement
from triage.analysis.repair.candidate import Candidate, Preference
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.timing.failing_test import failing_test
from triage.analysis.repair.trial_patches import one_failing_run, with_trial_patch
from triage.analysis.repair.unordered_forms import equality_in
from triage.base.file_roles import belongs_to_tests
from triage.ingest.source.imports import resolve_name
from triage.ingest.source.source_file import CannotEdit, SourceFile, body_statements
from triage.ingest.source.syntax import assigned, calls_in, last_name, line_range, unparse, walk

# No field is zero or equal to another, so that a mistake in any of them shows.
MOMENT = "2024-05-16 10:20:30.456789"
MOST_TICKS = 6
_READS = re.compile(
    r"(date|datetime|timezone|arrow|pendulum)\.(now|utcnow|today)$"
    r"|^time\.(time|time_ns|strftime|ctime|asctime)$"
)
_GROWING_CLOCKS = {"now", "utcnow", "time", "time_ns"}
# A later reading never gives less through these.
_KEEPING_ORDER = {"int", "round", "floor", "replace", "timestamp", "timedelta"}


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield patches for a failure that a setting of the clock turns on, unless it is a bug."""
    conditions = cause.failing.arm.conditions
    options = conditions.instruments.get("clock", {})
    if is_tick(options):
        readings = activity_of(case, conditions).readings
        # A product that trips over a tick in one call does so for its users too.
        if splits_one_call(readings, options["reading"]) or _raiser(cause) == "product":
            return
        rewriters = [partial(write, case, cause) for write in (_read_once, _bracket)]
        for candidate in candidates(case.main, rewriters):
            if _passes_other_ticks(case, cause, candidate, len(readings)):
                yield candidate
    # On an odd date a wrong result may be a bug, so only the test's own arithmetic is excused.
    elif "at" not in options or _raiser(cause) != "test":
        return
    yield from candidates(case.main, [partial(_freeze, case)])


def _raiser(cause: Cause) -> Literal["test", "product"] | None:
    """Return whose code raised the error, unless it is a failed assertion."""
    for error in cause.failing.errors[:1]:
        if not error.is_assertion and error.frames:
            return "test" if belongs_to_tests(error.frames[-1].file) else "product"
    return None


def _passes_other_ticks(case: Case, cause: Cause, candidate: Candidate, readings: int) -> bool:
    """Move the tick to each other reading, since a patch that adds or drops one renumbers them."""
    arm = with_trial_patch(case, one_failing_run(case, cause), candidate.files)
    options = arm.conditions.instruments["clock"]
    others = (n for n in range(1, min(readings, MOST_TICKS) + 1) if n != options["reading"])
    runs = (arm.conditions.with_instrument("clock", **options | {"reading": n}) for n in others)
    return not any(fails(case, arm.label, run) for run in runs)


def _readings(source: SourceFile, *nodes: ast.AST) -> list[ast.Call]:
    calls = [call for call in calls_in(*nodes) if _READS.search(resolve_name(source, call.func))]
    return sorted(calls, key=source.start)


def _outermost(failed: FailedStatement, line: int) -> ast.stmt:
    return next(each for each in failed.test.body if line in line_range(each))


def _read_once(case: Case, cause: Cause, draft: PatchDraft) -> tuple[str, str]:
    edit, failed = failing_test(case, cause, draft)
    source, test = edit.source, failed.test
    readings = _readings(source, *test.body)
    waits = any(last_name(call) in ("sleep", "tick", "move_to") for call in calls_in(test))
    if len(readings) < 2 or len(set(map(unparse, readings))) > 1 or waits:
        raise CannotEdit("the test does not repeat one reading")
    if re.search(r" [<>]=? |assert(Less|Greater)", unparse(failed.statement)):
        raise CannotEdit("the test may measure how long something takes")
    first, code = _outermost(failed, readings[0].lineno), source.code(readings[0])
    match assigned(first):
        case [(ast.Name(id=name), value)] if value is readings[0]:
            readings = readings[1:]
        case _:
            name = edit.free_name("today" if last_name(readings[0]) == "today" else "now", test)
            edit.insert_before(first, [f"{name} = {code}"])
    for reading in readings:
        edit.replace(reading, name)
    draft.preference = Preference.PROJECTS_OWN + Preference.AT_THE_CAUSE
    return f"Read the clock once in {test.name}", f"`{test.name}` now calls `{code}` once."


def _freeze(case: Case, draft: PatchDraft) -> tuple[str, str]:
    edit, test = draft.test(case.test)
    moment = edit.source.string(MOMENT)
    if any(name.startswith("time_machine") for name in edit.source.imports.values()):
        library = "time_machine"
    else:
        used = (name for name in ("freezegun", "time_machine") if _is_imported(case, name))
        library = next(used, "")
    if library == "freezegun":
        edit.decorate(test, f"{edit.imported('freezegun.freeze_time')}({moment})")
    elif library:
        edit.decorate(test, f"{edit.name('time_machine', 'travel')}({moment}, tick=False)")
    else:
        raise CannotEdit("the project has no library that freezes the clock")
    draft.preference = Preference.PROJECTS_OWN
    return f"Freeze the clock in {test.name}", f"`{test.name}` now runs at a fixed time."


def _is_imported(case: Case, module: str) -> bool:
    return any(map(case.main.files_with, (f"import {module}", f"from {module} import")))


def _bracket(case: Case, cause: Cause, draft: PatchDraft) -> tuple[str, str]:
    edit, failed = failing_test(case, cause, draft)
    source, test, statement = edit.source, failed.test, failed.statement
    equality = equality_in(statement)
    if equality is None or _has_message(statement):
        raise CannotEdit("the test does not assert a plain equality")
    origins = {unparse(t): (s, value) for s in failed.sources for t, value in assigned(s)}
    sides = [(side, *origins.get(unparse(side), (statement, side))) for side in equality.sides]
    timed = [each for each in sides if _readings(source, each[2])]
    if len(timed) != 1:
        raise CannotEdit("the test does not compare a value with the time")
    ((expected, read_in, reading),) = timed
    (actual,) = (side for side in equality.sides if side is not expected)
    offset = ""
    if read_in is statement and isinstance(reading, ast.BinOp) and _is_offset(source, reading):
        offset = source.code(reading).removeprefix(source.code(reading.left))
        expected = reading = reading.left
    others = FailedStatement(test, ast.copy_location(ast.Expr(actual), statement)).sources
    if read_in is not statement and all(read_in.lineno < each.lineno for each in others[-1:]):
        early, late = source.code(expected), source.code(reading)
    else:
        early, late = edit.free_name("before", test), source.code(expected)
        start = _outermost(failed, others[0].lineno) if others else body_statements(test)[0]
        edit.insert_before(start, [f"{early} = {source.code(reading)}"])
    # A call in the assertion has to come before the second reading, which then stays inline.
    if not late.isidentifier() and not any(calls_in(actual)):
        name = edit.free_name("after", test)
        edit.insert_before(statement, [f"{name} = {late}"])
        late = name
    bounds = early + offset, late + offset
    edit.replace_statement(statement, _between(source, statement, actual, reading, *bounds))
    return (
        f"Allow for the clock's tick in {test.name}",
        f"`{test.name}` now compares the value with readings of the clock before and after it.",
    )


def _has_message(assertion: ast.stmt) -> bool:
    match assertion:
        case ast.Assert(msg=None) | ast.Expr(ast.Call(args=[_, _] | [ast.Compare()], keywords=[])):
            return False
    return True


def _is_offset(source: SourceFile, value: ast.BinOp) -> bool:
    """Whether the value is a time with a duration added or taken away."""
    leads = source.code(value).startswith(source.code(value.left))
    return leads and isinstance(value.op, ast.Add | ast.Sub) and not _readings(source, value.right)


def _between(
    source: SourceFile, old: ast.stmt, actual: ast.expr, reading: ast.expr, early: str, late: str
) -> list[str]:
    """Return the assertion that a value lies between two readings, or else is one of them."""
    value, plain = source.code(actual), isinstance(old, ast.Assert)
    if not _keeps_order(source, reading):
        either = f"({early}, {late})"
        return [f"assert {value} in {either}" if plain else f"self.assertIn({value}, {either})"]
    if plain or any(calls_in(actual)):
        claim = f"{early} <= {value} <= {late}"
        return [f"assert {claim}" if plain else f"self.assertTrue({claim})"]
    return [f"self.assertGreaterEqual({value}, {early})", f"self.assertLessEqual({value}, {late})"]


def _keeps_order(source: SourceFile, reading: ast.expr) -> bool:
    """Whether the expression is a time of day or a timestamp, which grows with the clock."""
    clocks = _readings(source, reading)
    further = {last_name(call) for call in calls_in(reading) if call not in clocks}
    is_text = any(isinstance(node, ast.JoinedStr | ast.Mod) for node in walk(reading))
    is_time = isinstance(reading, ast.Call | ast.BinOp) and last_name(clocks[0]) in _GROWING_CLOCKS
    return is_time and further <= _KEEPING_ORDER and not is_text
