"""The two sides of a statement that requires them to be equal."""

import ast
import re

from triage.analysis.diagnosis.values.stack import StackStep, latest_value, name_of

_EQUALITY = re.compile(
    r"assert(List|Tuple|Dict|Set|Sequence|MultiLine|Count|Almost)?Equals?"
    r"|assert(_array)?(_almost)?_equal|assert_(all)?close|(array_)?equal|(all|is)close"
)
_APPROXIMATE = re.compile("lmost|close|approx")


def condition_of(step: StackStep) -> ast.expr | None:
    """The expression that decides whether the statement fails."""
    statement = step.statement
    if isinstance(statement, ast.Assert):
        return _unwrapped(step, statement.test)
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(statement, ast.Raise) or (call and name_of(call) == "fail"):
        parent = next(step.source.ancestors(statement))
        return _unwrapped(step, parent.test) if isinstance(parent, ast.If) else None
    return call and _unwrapped(step, call)


def _unwrapped(step: StackStep, node: ast.expr) -> ast.expr:
    inner = None
    if isinstance(node, ast.Call) and name_of(node) in ("assertTrue", "assert_") and node.args:
        inner = node.args[0]
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        inner = node.operand
    elif isinstance(node, ast.Name):
        inner = latest_value(step.function, node)
    return node if inner is None else _unwrapped(step, inner)


def sides_of(condition: ast.expr | None) -> list[ast.expr]:
    """Two expressions, or none if this is no equality. `approx(x)` gives `x`."""
    sides = []
    if isinstance(condition, ast.Compare) and len(condition.ops) == 1:
        if isinstance(condition.ops[0], ast.Eq | ast.NotEq):
            sides = [condition.left, *condition.comparators]
    elif isinstance(condition, ast.Call) and _EQUALITY.fullmatch(name_of(condition)):
        sides = [*condition.args, *(keyword.value for keyword in condition.keywords)][:2]
    sides = [
        side.args[0] if isinstance(side, ast.Call) and is_approx(side) and side.args else side
        for side in sides
    ]
    return sides if len(sides) == 2 and not any(isinstance(s, ast.Starred) for s in sides) else []


def is_approx(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and name_of(node) == "approx"


def is_approximate(condition: ast.expr) -> bool:
    calls = (node for node in ast.walk(condition) if isinstance(node, ast.Call))
    return any(_APPROXIMATE.search(name_of(call)) for call in calls)
