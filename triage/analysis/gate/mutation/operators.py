"""Mutation operators: the small bugs that one node of a syntax tree can have."""

import ast
import copy
from collections.abc import Iterator
from typing import Any

from triage.ingest.source.syntax import last_name

_OPERATORS: dict[type[ast.AST], type[Any]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.BitXor: ast.BitOr,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
_BOUNDS: dict[type[ast.AST], type[Any]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}
_PAIRS = [
    *(("min", "max"), ("any", "all"), ("sum", "max"), ("mean", "sum"), ("floor", "ceil")),
    *(("ones", "zeros"), ("argmin", "argmax"), ("minimum", "maximum"), ("exp", "log")),
    *(("lower", "upper"), ("startswith", "endswith"), ("keys", "values"), ("sin", "cos")),
]
_OTHER_CALL = {second: first for first, second in _PAIRS} | dict(_PAIRS)
FOREIGN_VALUE = "~planted"


def _with(node: ast.AST, **fields: Any) -> str:
    duplicate = copy.copy(node)
    vars(duplicate).update(fields)
    return ast.unparse(duplicate)


def _constant(value: object) -> Iterator[object]:
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield value + 1
        # One more is lost in any margin.
        if value > 20:
            yield value * 3
    elif isinstance(value, float):
        yield value * 3 or 1.0
    elif isinstance(value, str):
        yield str(int(value) + 1) if value.isdecimal() else value + FOREIGN_VALUE
    elif isinstance(value, bytes):
        yield value + b"~"
    elif value is None:
        yield FOREIGN_VALUE


def _call(node: ast.Call, modules: set[str]) -> Iterator[str]:
    name, function = last_name(node), node.func
    inputs = [given for given in node.args if not isinstance(given, ast.Starred | ast.GeneratorExp)]
    if isinstance(function, ast.Attribute) and last_name(function.value) not in modules:
        inputs.insert(0, function.value)
    # The call's work is left undone. A mere change of container is nothing that a test must see.
    if name not in ("list", "tuple"):
        undone = "list({})" if name == "sorted" else "{}"
        yield from (undone.format(ast.unparse(given)) for given in inputs[:1])
    if other := _OTHER_CALL.get(name):
        is_method = isinstance(function, ast.Attribute)
        renamed = _with(function, attr=other) if is_method else other
        yield _with(node, func=ast.parse(renamed, mode="eval").body)
    if len(node.args) == 2:
        yield _with(node, args=node.args[::-1])
    if name == "range" and len(node.args) == 1:
        yield f"range(({ast.unparse(node.args[0])}) - 1)"


def _container(node: ast.List | ast.Set | ast.Tuple | ast.Dict) -> Iterator[str]:
    foreign = ast.Constant(FOREIGN_VALUE)
    if isinstance(node, ast.Dict):
        value = node.values[-1] if node.values else foreign
        yield _with(node, keys=[*node.keys, foreign], values=[*node.values, value])
        if node.keys:
            yield _with(node, keys=node.keys[:-1], values=node.values[:-1])
    elif isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        yield _with(node, elts=[*node.elts, foreign])
        if node.elts:
            yield _with(node, elts=node.elts[:-1])


def _operation(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.BinOp | ast.BoolOp) and type(node.op) in _OPERATORS:
        yield _with(node, op=_OPERATORS[type(node.op)]())
    if isinstance(node, ast.BinOp):
        yield ast.unparse(node.left)
    elif isinstance(node, ast.UnaryOp):
        yield ast.unparse(node.operand)
    elif isinstance(node, ast.IfExp):
        yield _with(node, body=node.orelse, orelse=node.body)
    elif isinstance(node, ast.Compare):
        text = ast.unparse(node)
        # `^` negates a flag and an array of flags alike.
        yield f"({text}) ^ True"
        if type(node.ops[0]) in _BOUNDS:
            yield _with(node, ops=[_BOUNDS[type(node.ops[0])](), *node.ops[1:]])


def _statement(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.AugAssign):
        yield f"{ast.unparse(node.target)} = {ast.unparse(node.value)}"
    stores = isinstance(node, ast.Assign) and not isinstance(node.targets[0], ast.Tuple)
    acts = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Await)
    if stores or acts or isinstance(node, ast.AugAssign | ast.Raise | ast.Delete | ast.Break):
        yield "pass"


def replacements(node: ast.AST, modules: set[str]) -> Iterator[str]:
    """Yield source texts to put in a node's place. `modules` are the names its file imports."""
    if isinstance(node, ast.Constant):
        yield from map(repr, _constant(node.value))
    elif isinstance(node, ast.Call):
        yield from _call(node, modules)
    elif isinstance(node, ast.List | ast.Set | ast.Tuple | ast.Dict):
        yield from _container(node)
    elif isinstance(node, ast.stmt):
        yield from _statement(node)
    else:
        yield from _operation(node)
