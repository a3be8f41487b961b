"""Find everything in a file that has the form of a skip, whichever issue it cites."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from triage.ingest.source.source_file import SourceFile
from triage.ingest.source.syntax import (
    FunctionOrClass,
    Statement,
    arguments,
    dotted_name,
    last_name,
    qualified_name,
)

_SKIPPING_NAME = re.compile(r"skip|fail|disable|quarantine|broken", re.IGNORECASE)
_SKIPPING_CALL = re.compile(r"(?:^|\.)(?:skipTest|SkipTest|skip|xfail)$")
_NOT_A_SKIP = re.compile(r"mark\.|parametrize|patch|^(?:ops|modules|given|example)$")
_WRAPPERS = ("DecorateInfo", "decorateIf", "decorate")


@dataclass(frozen=True)
class SkipForm:
    """A decorator, a statement, or an item in a list of marks, that may skip a test."""

    node: ast.expr | ast.stmt
    target: str | None
    # Its strings, with the module's constants filled in.
    reason: str
    # A decorator of an unknown name is a skip only if its own arguments cite the issue.
    skipping_name: bool = True


def skip_forms(module: SourceFile) -> list[SkipForm]:
    """Return a file's possible skips, in source order."""
    constants = {
        node.targets[0].id: node.value
        for node in module.tree.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    forms: list[SkipForm] = []
    for statement in module.statements:
        node = statement.node
        if isinstance(node, FunctionOrClass):
            target = qualified_name((*statement.scopes, node))
            for decorator in node.decorator_list:
                forms += _in_decorator(decorator, target, constants)
        elif isinstance(node, ast.stmt) and not hasattr(node, "body"):
            forms += _in_statement(statement, node, constants)
    return forms


def _in_decorator(
    node: ast.expr, target: str | None, constants: dict[str, ast.expr]
) -> Iterator[SkipForm]:
    if _is_mark(node, constants):
        yield SkipForm(node, target, _reason(node, constants))
        return
    yield from _in_lists(node, target, constants)
    if isinstance(node, ast.Call) and not _NOT_A_SKIP.search(dotted_name(node)):
        direct = [
            a for a in arguments(node) if isinstance(a, ast.Constant | ast.JoinedStr | ast.Name)
        ]
        reason = " ".join(_reason(argument, constants) for argument in direct)
        yield SkipForm(node, target, reason, skipping_name=False)


def _in_statement(
    statement: Statement, node: ast.stmt, constants: dict[str, ast.expr]
) -> Iterator[SkipForm]:
    target = qualified_name(statement.scopes)
    match node:
        case ast.Expr(value=ast.Call() as call) | ast.Return(value=ast.Call() as call) if (
            _SKIPPING_CALL.search(dotted_name(call))
        ):
            yield SkipForm(node, target, _reason(call, constants))
        case ast.Raise(exc=ast.expr() as error) if _SKIPPING_CALL.search(dotted_name(error)):
            yield SkipForm(node, target, _reason(error, constants))
        case ast.Assign(targets=[ast.Name(id="pytestmark")]) if _is_mark(node.value, constants):
            yield SkipForm(node, target, _reason(node.value, constants))
        # Inside a function, a list of things called `failure` is the test's own business.
        case _ if not target or not target.rpartition(".")[2].startswith("test"):
            yield from _in_lists(node, target, constants)


def _in_lists(
    root: ast.AST, target: str | None, constants: dict[str, ast.expr]
) -> Iterator[SkipForm]:
    pending = [root]
    while pending:
        node = pending.pop()
        items: list[ast.expr] = []
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            items = node.elts
        elif isinstance(node, ast.Dict):
            items = [value for key, value in zip(node.keys, node.values, strict=True) if key]
        elif isinstance(node, ast.keyword) and node.arg == "marks":
            items = [node.value]
        marks = [item for item in items if _is_mark(item, constants)]
        for mark in marks:
            yield SkipForm(mark, _entry_target(mark) or target, _reason(mark, constants))
        pending += [child for child in ast.iter_child_nodes(node) if child not in marks]


def _is_mark(node: ast.expr, constants: dict[str, ast.expr]) -> bool:
    if isinstance(node, ast.Name) and node.id in constants:
        node = constants[node.id]
    if isinstance(node, ast.Call) and last_name(node) in _WRAPPERS:
        wrapped = [*node.args[:1], *(k.value for k in node.keywords if k.arg == "decorator")]
        return any(_SKIPPING_NAME.search(last_name(each)) for each in wrapped)
    # `skipOps(...)` holds a list of entries, and is not itself one.
    holds_list = isinstance(node, ast.Call) and any(
        isinstance(item, ast.Call) and _SKIPPING_NAME.search(last_name(item))
        for collection in ast.walk(node)
        for item in getattr(collection, "elts", ())
    )
    return bool(_SKIPPING_NAME.search(last_name(node))) and not holds_list


def _entry_target(node: ast.expr) -> str | None:
    """Return the test that `DecorateInfo(skip, "Suite", "test_x")` names."""
    if not isinstance(node, ast.Call) or last_name(node) != "DecorateInfo":
        return None
    named = [k.value for k in node.keywords if k.arg in ("cls_name", "test_name")]
    values = [each.value for each in (*node.args[1:3], *named) if isinstance(each, ast.Constant)]
    return ".".join(value for value in values if isinstance(value, str)) or None


def _reason(node: ast.expr, constants: dict[str, ast.expr]) -> str:
    parts = list(ast.walk(node))
    for name in [part.id for part in parts if isinstance(part, ast.Name) and part.id in constants]:
        # A table of entries may cite many issues, none of which is this form's reason.
        if isinstance(constants[name], ast.Constant | ast.JoinedStr) or isinstance(node, ast.Name):
            parts += ast.walk(constants[name])
    return " ".join(p.value for p in parts if isinstance(p, ast.Constant) and type(p.value) is str)
