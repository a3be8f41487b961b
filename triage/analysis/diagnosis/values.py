"""Read from the source which statements led to a failure, and which values they compare."""

import ast
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from triage.base.git import Snapshot
from triage.ingest.logs.model import Frame
from triage.ingest.source.source_file import CannotEdit, SourceFile, parse_for_editing
from triage.ingest.source.syntax import (
    Function,
    Located,
    arguments,
    calls_in,
    keyword,
    last_line,
    last_name,
)

_EQUALITY = re.compile(
    r"assert(List|Tuple|Dict|Set|Sequence|MultiLine|Count|Almost)?Equals?"
    r"|assert(_array)?(_almost)?_equal|assert_(all)?close|(array_)?equal|(all|is)close"
)
_APPROXIMATE = re.compile("lmost|close|approx")
TEST_CODE = re.compile(
    r"(^|/)(_?(tests?|testing)(/|\.py$)|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)"
)


@dataclass(frozen=True)
class StackStep:
    """One frame of a traceback, as a statement in its function and file."""

    source: SourceFile
    function: Function
    statement: ast.stmt


def source_of(snapshot: Snapshot, file: str) -> SourceFile | None:
    """Return a file's source, or None if it is missing or does not parse."""
    text = snapshot.read(file)
    with suppress(CannotEdit):
        return None if text is None else parse_for_editing(file, text)
    return None


def steps_to(
    snapshot: Snapshot, frames: Iterable[Frame], libraries: Sequence[str]
) -> list[StackStep]:
    """Return the frames as steps, outermost first, without a library's even in the checkout."""
    steps: list[StackStep] = []
    for frame in frames:
        source = None if frame.file.split("/")[0] in libraries else source_of(snapshot, frame.file)
        if source is not None:
            with suppress(CannotEdit):
                step = StackStep(
                    source, source.function_at(frame.line), source.statement_at(frame.line)
                )
                # A comprehension has a frame of its own.
                steps += [step] if step not in steps[-1:] else []
    return steps


def span(node: Located) -> list[int]:
    """Return a node's position, as the probe's instruments take it."""
    return [node.lineno, node.col_offset, last_line(node), node.end_col_offset or 0]


def call_of_helper(steps: Sequence[StackStep]) -> ast.Call | None:
    """Return the call by which the step before the last enters the last one's function."""
    calls = calls_in(steps[-2].statement)
    return next((call for call in calls if last_name(call) == steps[-1].function.name), None)


def argument(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    """Return what a call gives for a parameter, by position or by name."""
    if position is not None and 0 <= position < len(call.args):
        starred = any(isinstance(given, ast.Starred) for given in call.args[: position + 1])
        return None if starred else call.args[position]
    return keyword(call, name)


def position_of(function: Function, parameter: str) -> int | None:
    """Return the position at which a caller gives the parameter, if it has one."""
    names = [given.arg for given in (*function.args.posonlyargs, *function.args.args)]
    names = names[1:] if names[:1] in (["self"], ["cls"]) else names
    return names.index(parameter) if parameter in names else None


def assignments(scope: ast.AST, name: str) -> list[ast.expr]:
    """Return the values that a function gives a name, or a class or module at its top level."""
    nodes = ast.walk(scope) if isinstance(scope, Function) else ast.iter_child_nodes(scope)
    values = []
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                pairs = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = list(zip(target.elts, node.value.elts, strict=False))
                values += [value for to, value in pairs if getattr(to, "id", None) == name]
    return values


def latest_value(function: Function, name: ast.Name) -> ast.expr | None:
    """Return what the function last assigned to a name, above this use of it."""
    earlier = [
        value
        for value in assignments(function, name.id)
        if (last_line(value), value.end_col_offset or 0) <= (name.lineno, name.col_offset)
    ]
    return max(earlier, key=span, default=None)


def condition_of(step: StackStep) -> ast.expr | None:
    """Return the expression that decides whether the statement fails."""
    statement = step.statement
    if isinstance(statement, ast.Assert):
        return _unwrapped(step, statement.test)
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(statement, ast.Raise) or (call and last_name(call) == "fail"):
        parent = next(step.source.ancestors(statement))
        return _unwrapped(step, parent.test) if isinstance(parent, ast.If) else None
    return call and _unwrapped(step, call)


def _unwrapped(step: StackStep, node: ast.expr) -> ast.expr:
    inner = None
    if isinstance(node, ast.Call) and last_name(node) in ("assertTrue", "assert_") and node.args:
        inner = node.args[0]
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        inner = node.operand
    elif isinstance(node, ast.Name):
        inner = latest_value(step.function, node)
    return node if inner is None else _unwrapped(step, inner)


def sides_of(condition: ast.expr | None) -> list[ast.expr]:
    """Return an equality's two expressions, or none for anything else. `approx(x)` gives `x`."""
    sides = []
    if isinstance(condition, ast.Compare) and len(condition.ops) == 1:
        if isinstance(condition.ops[0], ast.Eq | ast.NotEq):
            sides = [condition.left, *condition.comparators]
    elif isinstance(condition, ast.Call) and _EQUALITY.fullmatch(last_name(condition)):
        sides = arguments(condition)[:2]
    sides = [
        side.args[0] if isinstance(side, ast.Call) and is_approx(side) and side.args else side
        for side in sides
    ]
    return sides if len(sides) == 2 and not any(isinstance(s, ast.Starred) for s in sides) else []


def is_approx(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and last_name(node) == "approx"


def is_approximate(condition: ast.expr) -> bool:
    return any(_APPROXIMATE.search(last_name(call)) for call in calls_in(condition))
