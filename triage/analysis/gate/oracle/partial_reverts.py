"""Make versions of the code that revert only part of the culprit commit.

If one fixes the test's own inputs and still differs elsewhere, the culprit changed that other
behaviour separately from the regression.
"""

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from triage.analysis.gate.oracle.product_changes import without_docstrings
from triage.base.file_roles import is_python
from triage.base.git import Snapshot

# A node, one of its fields, and another value for that field.
_Edit = tuple[ast.AST, str, Any]


def _in_lists(node: ast.AST, name: str, ours: list[Any], theirs: list[Any]) -> Iterator[_Edit]:
    def spliced(start: int, end: int, items: list[Any]) -> _Edit:
        return node, name, [*ours[:start], *items, *ours[end:]]

    matcher = SequenceMatcher(None, list(map(_key, ours)), list(map(_key, theirs)), False)
    for tag, start, end, their_start, their_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        others = theirs[their_start:their_end]
        yield spliced(start, end, others)
        for index in range(start, end):
            counterparts = [other for other in others if _kind(other) == _kind(ours[index])]
            if len(counterparts) == end - start == len(others):
                counterparts = others[index - start :]
            if counterparts:
                yield spliced(index, index + 1, counterparts[:1])
                yield from _edits(ours[index], counterparts[0])
            elif name == "body":
                yield spliced(index, index + 1, [ast.Pass()])


def _key(item: Any) -> str:
    return ast.dump(item) if isinstance(item, ast.AST) else repr(item)


def _kind(item: Any) -> object:
    return type(item), getattr(item, "name", None)


def _edits(ours: Any, theirs: Any) -> Iterator[_Edit]:
    """Yield the ways to give `ours` one part of `theirs`, coarse ones first."""
    if not isinstance(ours, ast.AST) or type(ours) is not type(theirs):
        return
    for name, value in ast.iter_fields(ours):
        other = getattr(theirs, name, None)
        if isinstance(value, list) and isinstance(other, list):
            yield from _in_lists(ours, name, value, other)
        elif _key(value) != _key(other):
            yield ours, name, other
            yield from _edits(value, other)
            if isinstance(value, ast.Call) and isinstance(other, ast.expr):
                yield from _inside_call(value, other)


def _inside_call(call: ast.Call, other: ast.expr) -> Iterator[_Edit]:
    """Yield edits for an expression that was changed and also wrapped, as in `min(..., 9)`."""
    for index, argument in enumerate(call.args):
        if not isinstance(argument, ast.Constant | ast.Name):
            yield call, "args", [*call.args[:index], other, *call.args[index + 1 :]]
    if isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call | ast.BinOp):
        yield call.func, "value", other


def _sources(ours: ast.Module, theirs: ast.Module) -> Iterator[str]:
    """Yield the source of `ours` with each edit in turn, where that is valid Python."""
    for node, name, value in _edits(ours, theirs):
        before = getattr(node, name)
        setattr(node, name, value)
        try:
            source = ast.unparse(ours)
            ast.parse(source)
        except (SyntaxError, ValueError, IndexError):
            continue
        finally:
            setattr(node, name, before)
        yield source


def partial_reverts(
    good: Snapshot, bad: Snapshot, files: list[str]
) -> Iterator[dict[str, str | None]]:
    """Yield files to lay over the culprit: one part reverted, then all parts but one."""
    undone = {file: good.read(file) for file in files}
    for file in files if len(files) > 1 else ():
        yield {file: undone[file]}
    for keeps_most in (True, False):
        for file in filter(is_python, files):
            old, new = (without_docstrings(side.read(file)) for side in (good, bad))
            seen = {ast.unparse(old), ast.unparse(new)}
            for source in _sources(new, old) if keeps_most else _sources(old, new):
                if source not in seen:
                    seen.add(source)
                    yield ({} if keeps_most else undone) | {file: source + "\n"}
