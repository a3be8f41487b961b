"""Find the two sides of a statement that requires them to be equal."""

import ast
import re

from triage.analysis.diagnosis.values.stack import StackStep, latest_value
from triage.ingest.source.syntax import arguments, calls_in, last_name

_EQUALITY = re.compile(
    r"assert(List|Tuple|Dict|Set|Sequence|MultiLine|Count|Almost)?Equals?"
    r"|assert(_array)?(_almost)?_equal|assert_(all)?close|(array_)?equal|(all|is)close"
)
_APPROXIMATE = re.compile("lmost|close|approx")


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
