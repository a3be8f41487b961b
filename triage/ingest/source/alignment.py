"""Match a statement of a function's old version with the same statement in its new version."""

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

from triage.ingest.source.syntax import dotted_name

T = TypeVar("T")

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases", "decorator_list")
_CONTEXT = 20


def counterpart(old: Sequence[ast.AST], index: int, new: Sequence[ast.AST]) -> int | None:
    """Return the index in `new` of `old[index]`, or None unless one statement clearly is it."""
    before, after = list(map(fingerprint, old)), list(map(fingerprint, new))
    if (same := _unchanged(before, index, after)) is not None:
        return same
    for change, start, end, new_start, new_end in SequenceMatcher(
        None, before, after, autojunk=False
    ).get_opcodes():
        if change == "replace" and start <= index < end:
            gone = [i for i in range(start, end) if _unchanged(before, i, after) is None]
            come = [i for i in range(new_start, new_end) if _unchanged(after, i, before) is None]
            found = _edited([old[i] for i in gone], gone.index(index), [new[i] for i in come])
            return None if found is None else come[found]
    return None


def fingerprint(node: ast.AST) -> str:
    """Return a text that ignores a statement's layout, comments, quotes and nested blocks."""
    words = [type(node).__name__]
    for part in _walk_header(node):
        words.append(type(part).__name__)
        words += [
            repr(value)
            for name, value in ast.iter_fields(part)
            if name != "kind" and not isinstance(value, ast.AST | list)
        ]
    return " ".join(words)


def _walk_header(node: ast.AST, without: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        part = pending.pop()
        yield part
        for name, value in ast.iter_fields(part):
            if part is not node or isinstance(node, ast.expr) or name not in _BLOCKS:
                children = value if isinstance(value, list) else [value]
                pending += [
                    c for c in children if isinstance(c, ast.AST) and not isinstance(c, without)
                ]


def _unchanged(before: list[str], index: int, after: list[str]) -> int | None:
    duplicates = [i for i, text in enumerate(before) if text == before[index]]
    places = [i for i, text in enumerate(after) if text == before[index]]
    place = clear_best(places, lambda i: _shared_context(before, index, after, i))
    if place is not None and index == clear_best(
        duplicates, lambda i: _shared_context(before, i, after, place)
    ):
        return place
    return places[duplicates.index(index)] if len(places) == len(duplicates) else None


def clear_best(options: list[T], score: Callable[[T], float]) -> T | None:
    """Return the option with the highest score, or None if several share it."""
    scores = list(map(score, options))
    if not scores or scores.count(max(scores)) > 1:
        return None
    return options[scores.index(max(scores))]


def _shared_context(before: list[str], index: int, after: list[str], place: int) -> int:
    """Count the neighbours that agree. The function's start and end count as neighbours."""
    shared = 0
    for step in (-1, 1):
        for distance in range(step, step * _CONTEXT, step):
            left, right = _at(before, index + distance), _at(after, place + distance)
            shared += left == right
            if left != right or left is None:
                break
    return shared


def _at(texts: list[str], index: int) -> str | None:
    return texts[index] if 0 <= index < len(texts) else None


def _edited(gone: list[ast.AST], index: int, come: list[ast.AST]) -> int | None:
    """Match an edited statement, which keeps what it examines but may compare it differently."""
    keys: tuple[Callable[[ast.AST], Hashable], ...] = (
        lambda node: tuple(map(fingerprint, _operands(node))),
        lambda node: tuple(name for operand in _operands(node) for name in _names(operand)),
        lambda node: tuple((_callee(node), fingerprint(first)) for first in _operands(node)[:1]),
    )
    for key in keys:
        wanted = key(gone[index])
        duplicates = [i for i, node in enumerate(gone) if key(node) == wanted]
        places = [i for i, node in enumerate(come) if key(node) == wanted]
        if wanted and places:
            return places[duplicates.index(index)] if len(places) == len(duplicates) else None
    return None


def _callee(node: ast.AST) -> str:
    return dotted_name(node.value) if isinstance(node, ast.Expr) else type(node).__name__


def _operands(node: ast.AST) -> list[ast.AST]:
    """Return what a statement examines, without the literals."""
    parts: list[ast.AST]
    match node:
        case ast.Assert(test=ast.Compare(left=left, comparators=others)):
            parts = [left, *others]
        case ast.Assert(test=test):
            parts = [test]
        case ast.Expr(value=ast.Call(args=arguments)) if "assert" in _callee(node):
            parts = list(arguments)
        case _:
            parts = [node]
    return [part for part in parts if _names(part)]


def _names(node: ast.AST) -> list[str]:
    return [
        part.id if isinstance(part, ast.Name) else part.attr
        for part in _walk_header(node, without=(ast.keyword,))
        if isinstance(part, ast.Name | ast.Attribute)
    ]
