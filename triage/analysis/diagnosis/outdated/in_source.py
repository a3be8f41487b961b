"""Update expected values that are written in a test's source: inline snapshots and literals."""

import ast
from collections.abc import Sequence
from typing import Any

from triage.analysis.diagnosis.outdated.literals import edits_for, is_literal, value_of
from triage.analysis.diagnosis.outdated.mismatch import Mismatch, ValueUpdate
from triage.analysis.diagnosis.values import (
    StackStep,
    argument,
    assignments,
    call_of_helper,
    condition_of,
    is_approximate,
    latest_value,
    position_of,
    sides_of,
)
from triage.ingest.source.source_file import SourceFile
from triage.ingest.source.syntax import last_name, parameters, receiver

_WRAPPERS = ("array", "asarray", "tensor", "Size", "Counter", "dedent")


def snapshot_update(mismatch: Mismatch) -> ValueUpdate | None:
    """Return the update of the inline snapshot that failed, if it can be found."""
    values = mismatch.values("inline expected", "inline actual")
    if not values or not all(isinstance(value, str) for value in values):
        return None
    old, new = values
    # The literal is in one of the calls, or further off if it was handed down.
    steps = mismatch.steps[::-1]
    scopes: list[tuple[SourceFile, ast.AST]] = [(step.source, step.statement) for step in steps]
    scopes += [(step.source, step.function) for step in steps]
    scopes += [(step.source, step.source.tree) for step in steps]
    for source, scope in scopes:
        found = [n for n in ast.walk(scope) if isinstance(n, ast.Constant) and n.value == old]
        if len(found) == 1 or (found and isinstance(scope, ast.Expr)):
            literal = max(found, key=source.start)
            subject = f"The snapshot at {source.path}:{literal.lineno}"
            edits = tuple(edits_for(source, literal, new))
            return ValueUpdate("snapshot", subject, old, new, edits)
    return None


def literal_update(mismatch: Mismatch) -> ValueUpdate | None:
    """Return the update of the literal behind one side of the failed equality, if any."""
    values = mismatch.values("side 0", "side 1")
    condition = condition_of(mismatch.steps[-1]) if mismatch.steps else None
    if not values or condition is None:
        return None
    origins = [
        _origin(mismatch.steps, side, values[i]) for i, side in enumerate(sides_of(condition))
    ]
    if sum(map(bool, origins)) != 1:
        return None
    index = 0 if origins[0] else 1
    old, new = values[index], values[1 - index]
    source, literal = next(filter(None, origins))
    # True and False state a property. They are not measurements.
    if isinstance(old, bool) or old is None or _kind(old) != _kind(new):
        return None
    if is_approximate(condition):
        new = _to_same_digits(old, new)
    subject = f"The expected value at {source.path}:{literal.lineno}"
    return ValueUpdate("literal", subject, old, new, tuple(edits_for(source, literal, new)))


def _kind(value: Any) -> type:
    return {int: float, tuple: list}.get(type(value), type(value))


def _to_same_digits(old: Any, new: Any) -> Any:
    """Round to eight digits or the old value's: more would record one machine's rounding."""
    if isinstance(new, list | tuple):
        return type(new)(_to_same_digits(old, item) for item in new)
    if not isinstance(new, float):
        return new
    written = len(repr(old).partition(".")[2]) if isinstance(old, float) else 0
    return round(new, max(written, 8)) if abs(new) > 0.1 else float(f"{new:.8g}")


def _origin(
    steps: Sequence[StackStep], node: ast.expr, value: Any
) -> tuple[SourceFile, ast.expr] | None:
    """Find the one literal from which an expression of the last step has this value."""
    step = steps[-1]
    if is_literal(node):
        return (step.source, node) if _same(value_of(node), value) else None
    if isinstance(node, ast.Call) and last_name(node) in _WRAPPERS and node.args:
        return _origin(steps, node.args[0], value)
    if isinstance(node, ast.Name) and (assigned := latest_value(step.function, node)):
        return _origin(steps, assigned, value)
    if isinstance(node, ast.Name) and node.id in parameters(step.function) and len(steps) > 1:
        call = call_of_helper(steps)
        given = call and argument(call, node.id, position_of(step.function, node.id))
        return _origin(steps[:-1], given, value) if given else None
    found = [
        inner
        for table in _tables(step, node)
        for inner in ast.walk(table)
        if isinstance(inner, ast.expr) and is_literal(inner) and _same(value_of(inner), value)
    ]
    return (step.source, found[0]) if len(found) == 1 else None


def _tables(step: StackStep, node: ast.expr) -> list[ast.expr]:
    """Find the constants, parametrisations or loops that can give the expression its value."""
    while isinstance(node, ast.Subscript):
        node = node.value
    name = last_name(node)
    if isinstance(node, ast.Attribute):
        owner = step.source.class_of(step.function)
        is_own = owner and last_name(node.value) in ("self", "cls")
        return assignments(owner, name) if owner and is_own else []
    if not isinstance(node, ast.Name):
        return []
    tables = assignments(step.function, name) or assignments(step.source.tree, name)
    if name in parameters(step.function):
        tables = [
            rows
            for decorator in step.function.decorator_list
            if isinstance(decorator, ast.Call) and len(decorator.args) > 1
            if name in ast.unparse(decorator.args[0])
            for rows in decorator.args[1:2]
        ]
    for loop in step.source.ancestors(step.statement):
        if isinstance(loop, ast.For) and name in map(last_name, ast.walk(loop.target)):
            mapping = receiver(loop.iter) if last_name(loop.iter) == "items" else None
            tables = [mapping or loop.iter]
    named = [t for t in tables if isinstance(t, ast.Name | ast.Attribute) and last_name(t) != name]
    displays = (ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.UnaryOp)
    literal: list[ast.expr] = [table for table in tables if isinstance(table, displays)]
    return literal + [table for other in named for table in _tables(step, other)]


def _same(written: Any, value: Any) -> bool:
    if _kind(written) is list and _kind(value) is list:
        return len(written) == len(value) and all(map(_same, written, value))
    return _kind(written) is _kind(value) and bool(written == value)
