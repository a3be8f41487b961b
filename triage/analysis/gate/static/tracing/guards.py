"""Guards: the constructs that can keep a false assertion from failing its test."""

import ast
from dataclasses import dataclass

from triage.ingest.source.source_file import Definition
from triage.ingest.source.syntax import (
    Function,
    callee,
    calls_in,
    last_name,
    own_nodes,
    unparse,
    walk,
)

SWALLOWED, RETRIED = "swallowed assertion", "retried assertion"
CONDITIONAL, EARLY_EXIT = "condition around an assertion", "early return"
DEFERRED = "assertion moved out of the test's own flow"
SKIP = "new skip"

CATCHERS = ("suppress", "raises", "assertRaises", "assertRaisesRegex")


@dataclass(frozen=True)
class Guard:
    """A condition, handler, retry or early exit that stands between an assertion and failure."""

    kind: str
    # Tells the guards of one kind apart: a condition, or the exceptions that are caught.
    key: str
    node: ast.AST
    # An `if` whose two branches both assert.
    has_alternative: bool = False


def always_fails(body: list[ast.stmt]) -> bool:
    """Whether a block fails the test on every path."""
    for statement in body:
        match statement:
            case ast.Raise():
                return "Skip" not in last_name(statement.exc)
            case ast.Expr() if last_name(statement.value) == "fail":
                return True
            case ast.Assert() if unparse(statement.test) in ("False", "0"):
                return True
            case ast.If() if always_fails(statement.body) and always_fails(statement.orelse):
                return True
        if can_leave(statement):
            return False
    return False


def can_leave(statement: ast.AST) -> bool:
    """Whether a statement holds a `return`, `break` or `continue`."""
    exits = ast.Return | ast.Break | ast.Continue
    return any(isinstance(node, exits) for node in (statement, *own_nodes(statement)))


def guards_of_try(node: ast.Try | ast.TryStar, in_loop: bool) -> list[Guard]:
    """Return a guard for each handler or `finally` block that can swallow a failure."""
    kind = RETRIED if in_loop else SWALLOWED
    found = [
        Guard(kind, unparse(handler.type), handler)
        for handler in node.handlers
        if not always_fails(handler.body)
    ]
    leaving = [s for s in node.finalbody if can_leave(s) and not isinstance(s, ast.For | ast.While)]
    return found + [Guard(SWALLOWED, "finally", statement) for statement in leaving]


def guard_of_wrapper(wrapper: Definition, use: ast.AST) -> Guard | None:
    """Return the guard that one of the project's decorators or context managers amounts to."""
    nodes = list(ast.walk(wrapper.node))
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}

    def wraps(body: list[ast.stmt]) -> bool:
        yields = any(isinstance(node, ast.Yield) for node in walk(*body))
        return yields or any(callee(call) in parameters for call in calls_in(*body))

    name = wrapper.node.name
    for node in nodes:
        if isinstance(node, ast.For | ast.While) and wraps(node.body) and can_leave(node):
            return Guard(RETRIED, name, use)
        if isinstance(node, ast.Try | ast.With) and wraps(node.body) and _catches(node):
            return Guard(SWALLOWED, name, use)
        if isinstance(node, Function) and node.name == "__exit__" and _may_return_true(node):
            return Guard(SWALLOWED, name, use)
        if isinstance(node, ast.Call) and last_name(node) in ("skipTest", "SkipTest", "skip"):
            return Guard(SKIP, name, use)
    return None


def _catches(node: ast.Try | ast.With) -> bool:
    if isinstance(node, ast.Try):
        return bool(guards_of_try(node, in_loop=False))
    return any(last_name(item.context_expr) in CATCHERS for item in node.items)


def _may_return_true(function: Function) -> bool:
    returned = (node.value for node in own_nodes(function) if isinstance(node, ast.Return))
    return any(
        unparse(value) not in ("", "None", "False") and last_name(value) != "__exit__"
        for value in returned
    )
