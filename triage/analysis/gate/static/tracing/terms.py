"""Expressions with their variables written out, so that renaming and moving change nothing."""

import ast
from collections import Counter
from collections.abc import Iterable

from triage.ingest.source.syntax import is_dtype, last_name, unparse

_MESSAGES = ("msg", "err_msg", "message", "reason")


def term(label: str, *parts: ast.expr) -> ast.Call:
    """A value that no source spells: `each(items)`, `either(a, b)`, `updated(x, ...)`."""
    return ast.Call(ast.Name(label), list(parts), [])


def dotted(name: str) -> ast.expr:
    head, _, last = name.rpartition(".")
    return ast.Attribute(dotted(head), last) if head else ast.Name(last)


def is_large(node: ast.AST) -> bool:
    """Writing variables out can double an expression with each line."""
    return any(count > 300 for count, _ in enumerate(ast.walk(node)))


def atoms(*nodes: ast.AST) -> Counter[object]:
    """The numbers, strings and dtypes that an expression is made from."""
    found: Counter[object] = Counter()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
                found[-value] += 1
            case ast.Constant(value=bool() | None):
                found[Symbol(unparse(node))] += 1
            case ast.Constant():
                found[node.value] += 1
            case ast.keyword() if node.arg in _MESSAGES:
                pass
            case _ if is_dtype(node):
                found[Symbol(last_name(node))] += 1
            case _:
                pending.extend(ast.iter_child_nodes(node))
    return found


class Symbol(str):
    """A named value among atoms, such as `True` or `float32`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def numbers_of(*nodes: ast.AST) -> Counter[float]:
    return Counter({a: n for a, n in atoms(*nodes).items() if isinstance(a, int | float)})


def spelled(found: Iterable[object]) -> str:
    return ", ".join(sorted(repr(atom)[:60] for atom in found)[:4])


def contains(outer: ast.AST, inner: ast.AST) -> bool:
    wanted = unparse(inner)
    return any(type(node) is type(inner) and unparse(node) == wanted for node in ast.walk(outer))
