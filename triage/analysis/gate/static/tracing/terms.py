"""Terms: expressions with their variables substituted, so that renaming changes nothing."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from triage.ingest.source.syntax import assigned, last_name, unparse

_MESSAGES = ("msg", "err_msg", "message", "reason")
_ARITHMETIC: dict[type[ast.AST], Callable[[float, float], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}
_CONTAINERS = {"array", "asarray", "tensor", "Size", "approx", "set", "frozenset", "list", "tuple"}
# Not Python's: a traced value that depends on which branch was taken.
_CONTAINERS |= {"either"}


def term(label: str, *parts: ast.expr) -> ast.Call:
    """Return a symbolic value, such as `each(items)`, `either(a, b)` or `updated(x, ...)`."""
    return ast.Call(ast.Name(label), list(parts), [])


def dotted(name: str) -> ast.expr:
    """Return the expression for a dotted name."""
    head, _, last = name.rpartition(".")
    return ast.Attribute(dotted(head), last) if head else ast.Name(last)


def stores(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """Like `assigned`, but `del` counts too, and stores the name `nothing`."""
    return assigned(node) or [(t, ast.Name("nothing")) for t in getattr(node, "targets", [])]


def is_large(node: ast.AST) -> bool:
    """Whether a term is too large to keep. Substitution can double one with each line."""
    return any(count > 300 for count, _ in enumerate(ast.walk(node)))


def number(node: ast.AST | None) -> float | None:
    """Return the value of an expression that is made only of numbers."""
    try:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return float(value)
            case ast.UnaryOp(op=ast.USub()) if (inner := number(node.operand)) is not None:
                return -inner
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                left, right = number(node.left), number(node.right)
                if left is not None and right is not None:
                    return float(_ARITHMETIC[type(node.op)](left, right))
            case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str() as spelled)]):
                return float(spelled)
            case ast.Attribute(attr="inf"):
                return float("inf")
    except (ArithmeticError, TypeError, ValueError):
        pass
    return None


def is_literal(node: ast.AST | None) -> bool:
    """Whether the node is a fixed value, like `[1, 2]`, `np.array([1.0])` or `torch.float32`."""
    match node:
        case ast.Constant():
            return True
        case ast.List() | ast.Tuple() | ast.Set():
            return all(map(is_literal, node.elts))
        case ast.Dict():
            return all(map(is_literal, [*node.keys, *node.values]))
        case ast.BinOp():
            return is_literal(node.left) and is_literal(node.right)
        case ast.UnaryOp():
            return is_literal(node.operand)
        case ast.IfExp():
            return is_literal(node.body) and is_literal(node.orelse)
        case ast.Call():
            return last_name(node) in _CONTAINERS and all(map(is_literal, node.args))
        case ast.Attribute():
            return is_dtype(node)
    return False


def is_dtype(node: ast.AST) -> bool:
    if not isinstance(node, ast.Attribute) or unparse(node.value) not in ("numpy", "torch"):
        return False
    family = node.attr.rstrip("0123456789_")
    return family in ("float", "bfloat", "int", "uint", "complex", "bool", "double", "half", "long")


def atoms(*nodes: ast.AST) -> Counter[object]:
    """Count the numbers, strings and dtypes in expressions, leaving out failure messages."""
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
    """An atom that is a name, such as `True` or `float32`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def numbers_of(*nodes: ast.AST) -> Counter[float]:
    return Counter({a: n for a, n in atoms(*nodes).items() if isinstance(a, int | float)})


def list_atoms(found: Iterable[object]) -> str:
    """List a few atoms, for a message."""
    return ", ".join(sorted(repr(atom)[:60] for atom in found)[:4])


def contains(outer: ast.AST, inner: ast.AST) -> bool:
    """Whether `inner` occurs in `outer` as a subexpression."""
    wanted = unparse(inner)
    return any(type(node) is type(inner) and unparse(node) == wanted for node in ast.walk(outer))
