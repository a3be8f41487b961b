"""Find everything in a file that has the form of a skip, whichever issue it cites."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from triage.ingest.source.source_file import SourceFile
from triage.ingest.source.syntax import (
    FunctionOrClass,
    arguments,
    dotted_name,
    last_name,
    qualified_name,
    string,
    strings_in,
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
    finder = _Finder(module)
    forms: list[SkipForm] = []
    for statement in module.statements:
        node = statement.node
        if isinstance(node, FunctionOrClass):
            target = qualified_name((*statement.scopes, node))
            for decorator in node.decorator_list:
                forms += finder.in_decorator(decorator, target)
        elif isinstance(node, ast.stmt) and not hasattr(node, "body"):
            forms += finder.in_statement(node, qualified_name(statement.scopes))
    return forms


class _Finder:
    """Finds skips in the parts of one file, seeing through its top-level constants."""

    def __init__(self, module: SourceFile) -> None:
        self.constants = {
            node.targets[0].id: node.value
            for node in module.tree.body
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        }

    def in_decorator(self, node: ast.expr, target: str | None) -> Iterator[SkipForm]:
        if self.is_mark(node):
            yield SkipForm(node, target, self.reason(node))
            return
        yield from self.in_lists(node, target)
        if isinstance(node, ast.Call) and not _NOT_A_SKIP.search(dotted_name(node)):
            direct = [
                a for a in arguments(node) if isinstance(a, ast.Constant | ast.JoinedStr | ast.Name)
            ]
            reason = " ".join(self.reason(argument) for argument in direct)
            yield SkipForm(node, target, reason, skipping_name=False)

    def in_statement(self, node: ast.stmt, target: str | None) -> Iterator[SkipForm]:
        match node:
            case ast.Expr(value=ast.Call() as call) | ast.Return(value=ast.Call() as call) if (
                _SKIPPING_CALL.search(dotted_name(call))
            ):
                yield SkipForm(node, target, self.reason(call))
            case ast.Raise(exc=ast.expr() as error) if _SKIPPING_CALL.search(dotted_name(error)):
                yield SkipForm(node, target, self.reason(error))
            case ast.Assign(targets=[ast.Name(id="pytestmark")]) if self.is_mark(node.value):
                yield SkipForm(node, target, self.reason(node.value))
            # Inside a function, a list of things called `failure` is the test's own business.
            case _ if not target or not target.rpartition(".")[2].startswith("test"):
                yield from self.in_lists(node, target)

    def in_lists(self, root: ast.AST, target: str | None) -> Iterator[SkipForm]:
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
            marks = [item for item in items if self.is_mark(item)]
            for mark in marks:
                yield SkipForm(mark, _entry_target(mark) or target, self.reason(mark))
            pending += [child for child in ast.iter_child_nodes(node) if child not in marks]

    def is_mark(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name) and node.id in self.constants:
            node = self.constants[node.id]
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

    def reason(self, node: ast.expr) -> str:
        named = (self.constants.get(n.id) for n in ast.walk(node) if isinstance(n, ast.Name))
        # A table of entries may cite many issues, none of which is this form's reason.
        kinds = ast.expr if isinstance(node, ast.Name) else ast.Constant | ast.JoinedStr
        return " ".join(strings_in(node, *(value for value in named if isinstance(value, kinds))))


def _entry_target(node: ast.expr) -> str | None:
    """Return the test that `DecorateInfo(skip, "Suite", "test_x")` names."""
    if not isinstance(node, ast.Call) or last_name(node) != "DecorateInfo":
        return None
    named = [k.value for k in node.keywords if k.arg in ("cls_name", "test_name")]
    return ".".join(filter(None, map(string, (*node.args[1:3], *named)))) or None
