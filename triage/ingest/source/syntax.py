"""Small questions about Python's syntax trees."""

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef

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


def unparse(node: ast.AST | None) -> str:
    """Its source in a standard form. Most nodes are asked many times."""
    if node is None:
        return ""
    if "unparsed" not in vars(node):
        vars(node)["unparsed"] = ast.unparse(node)
    return str(vars(node)["unparsed"])


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`, and for `a.b.c(...)`."""
    while isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def callee(node: ast.AST) -> str:
    """What a call calls or a decorator names, as written."""
    return unparse(node.func if isinstance(node, ast.Call) else node)


def calls_in(node: ast.AST) -> Iterator[ast.Call]:
    return (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg == name), None)


def string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def strings_in(node: ast.AST) -> list[str]:
    return [found for inner in ast.walk(node) if (found := string(inner)) is not None]


def number(node: ast.AST | None) -> float | None:
    """The value of an expression made of numbers alone."""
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
    """Whether it spells a value out, as `[1, 2]`, `np.array([1.0])` and `torch.float32` do."""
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


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and string(node.value) is not None


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and unparse(node.test) == "__name__ == '__main__'"


def assigned(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """The targets of an assignment, each with its value."""
    if isinstance(node, ast.Assign):
        return [(target, node.value) for target in node.targets]
    if isinstance(node, ast.AnnAssign | ast.AugAssign) and node.value:
        return [(node.target, node.value)]
    return []


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All that lies within it, bar the insides of further functions and classes."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Function | ast.ClassDef | ast.Lambda):
            yield from own_nodes(child)
