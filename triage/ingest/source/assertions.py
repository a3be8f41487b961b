"""Recognise the statements that are assertions."""

import ast
import re
from collections.abc import Iterable

from triage.ingest.source.syntax import Statement, dotted_name, last_name

_ASSERTING_CALL = re.compile(
    r"""
      (?:^|\.) _?assert (?:[A-Z_]\w*)? $
    | ^ (?:self|cls|test|test_case|testcase|tc|pytest) \. fail (?:If\w*|Unless\w*)? $
    | ^ (?:pytest\.)? (?:raises|warns|deprecated_call|RaisesGroup) $
    | (?:^|\.) FileCheck \. (?:\w+\.)* run $
    """,
    re.VERBOSE,
)


def is_assertion(node: ast.AST) -> bool:
    """Whether the node is an `assert`, an asserting call, or a statement made of such a call."""
    match node:
        case ast.Assert():
            return True
        case ast.Call():
            return bool(_ASSERTING_CALL.search(dotted_name(node)))
        case ast.Raise(exc=ast.expr() as exception):
            return last_name(exception) in ("AssertionError", "failureException")
        case ast.With(items=items) | ast.AsyncWith(items=items):
            return any(is_assertion(item.context_expr) for item in items)
        case ast.Expr() | ast.Assign() | ast.AnnAssign() | ast.Return() | ast.Await():
            return node.value is not None and is_assertion(node.value)
    return False


def assertions_among(statements: Iterable[Statement]) -> list[Statement]:
    """Return the assertions, including `checker.run(code)` after `checker = FileCheck()`."""
    checkers: set[str] = set()
    found = []
    for statement in statements:
        node = statement.node
        if is_assertion(node):
            found.append(statement)
        elif isinstance(node, ast.Assign) and "FileCheck" in dotted_name(node.value).split("."):
            checkers.update(map(dotted_name, node.targets))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            names = dotted_name(node.value).split(".")
            if names[0] in checkers and names[-1] == "run":
                found.append(statement)
    return found
