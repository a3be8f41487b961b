"""Functions and statements of a Python file, and edits to its text that move no line."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.parsing import BOM, parse_source
from triage.ingest.source.syntax import Function, last_name

EMPTY_VALUES = ("0", "0.0", "None", "[]", "{}", "set()", "dict()", "list()")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
# Helpers that are called as a statement for the sake of what they check.
_CHECKING_NAME = re.compile(r"_*(assert|check|verify|expect|compare|validate|test|common)", re.I)


def parse_tree(source: str | None) -> ast.Module:
    return parse_source(source or "").tree


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """All below `scope`, in source order, without entering the scopes that it defines."""
    children = scope.body if isinstance(scope, Function) else ast.iter_child_nodes(scope)
    for child in children:
        yield child
        if not isinstance(child, _SCOPES):
            yield from own_nodes(child)


def named_scopes(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function | ast.ClassDef]]:
    for node in own_nodes(scope):
        if isinstance(node, Function | ast.ClassDef):
            yield prefix + node.name, node
            yield from named_scopes(node, f"{prefix}{node.name}.")


def functions_in(source: str | None) -> dict[str, Function]:
    return {
        name: node for name, node in named_scopes(parse_tree(source)) if isinstance(node, Function)
    }


def checks_something(node: ast.AST) -> bool:
    called = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and node.value
    if called and _CHECKING_NAME.match(last_name(called)):
        return True
    return isinstance(node, ast.stmt) and is_assertion(node)


def own_statements(function: Function) -> list[ast.stmt]:
    return [node for node in own_nodes(function) if isinstance(node, ast.stmt)]


def header_text(statement: ast.stmt) -> str:
    """A statement without its block, however it was laid out."""
    return ast.unparse(statement).partition("\n")[0]


def header_lines(statement: ast.stmt) -> tuple[int, int]:
    """The first and last line of a statement, without the block that it opens."""
    body = getattr(statement, "body", None)
    last = body[0].lineno - 1 if body else statement.end_lineno or 0
    return statement.lineno, max(statement.lineno, last)


@dataclass(frozen=True)
class Splice:
    """Text to put around a node, or in its place."""

    node: ast.expr | ast.stmt
    before: str
    after: str = ""
    keeps_node: bool = True


def apply_splices(source: str, edits: Iterable[Splice]) -> str:
    """Edits may nest if they keep their nodes; the outer ones come first."""
    mark = BOM * source.startswith(BOM)
    # The parser counts columns in bytes.
    text = source.removeprefix(mark).encode(errors="surrogateescape")
    starts = [0]
    for line in text.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    splices = []
    for depth, edit in enumerate(edits, 1):
        node = edit.node
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        if edit.keeps_node:
            splices += [(start, depth, start, edit.before), (end, -depth, end, edit.after)]
        else:
            padding = "\n" * text.count(b"\n", start, end)
            splices.append((start, depth, end, edit.before + padding + edit.after))
    for start, _, end, insertion in sorted(splices, reverse=True):
        text = text[:start] + insertion.encode(errors="surrogateescape") + text[end:]
    return mark + text.decode(errors="surrogateescape")
