"""Rewrites of one assertion that ignore order and still count duplicates."""

import ast
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from triage.analysis.diagnosis.outdated.literals import is_literal, value_of
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.monkeypatch import argument
from triage.ingest.source.source_file import SourceFile

_EQUALITIES = {"assertEqual", "assertListEqual", "assertTupleEqual", "assertSequenceEqual"}
_SEPARATORS = ("\n", ", ", ",", "; ", ";", "&", " | ", "|", " + ", "+", ":", " ")
_SORTED = "sorted({code})"
_SORTED_VALUES = "{{key: sorted(each) for key, each in {atom}.items()}}"
_SEQUENCE_MESSAGES = ("Lists differ", "Tuples differ", "Sequences differ", "assert [", "assert (")


@dataclass(frozen=True)
class Equality:
    """An assertion that two expressions are equal."""

    statement: ast.stmt
    sides: tuple[ast.expr, ast.expr]
    # `self.assertEqual`, where it is written so.
    method: ast.Attribute | None = None


def equality_in(statement: ast.stmt) -> Equality | None:
    """Return the plain equality that the statement asserts, if it does."""
    match statement:
        case ast.Assert(
            test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])
        ) | ast.Expr(
            ast.Call(
                func=ast.Attribute(attr="assertTrue"),
                args=[ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]), *_],
            )
        ):
            return Equality(statement, (left, right))
        case ast.Expr(ast.Call(func=ast.Attribute() as method, args=[left, right, *_]) as call):
            plain = all(keyword.arg == "msg" for keyword in call.keywords)
            if method.attr in _EQUALITIES and plain:
                return Equality(statement, (left, right), method)
    return None


def rewrites(
    source: SourceFile, statement: ast.stmt, message: str
) -> Iterator[Callable[[FileEdit], None]]:
    """Yield the rewrites that fit the assertion, the least loosening first."""
    match statement:
        case ast.Expr(
            ast.Call(
                func=ast.Attribute(attr="assert_has_calls" | "assert_has_awaits"),
                args=[calls],
                keywords=[],
            )
        ):
            yield partial(_in_any_order, statement, calls)
        case _ if equality := equality_in(statement):
            yield from _equality_rewrites(source, equality, message)


def _equality_rewrites(
    source: SourceFile, equality: Equality, message: str
) -> Iterator[Callable[[FileEdit], None]]:
    """Yield the rewrites that fit the type of the equality's sides.

    Counting a string or a dictionary would lose most of it, so the sides' type must be known, from
    the source or from the failure's `message`.
    """
    values = [_assigned(source, side) for side in equality.sides]
    literal = next(map(value_of, filter(is_literal, values)), None)
    each = partial(partial, _on_each_side, equality)
    if isinstance(literal, str):
        if _is_json_object(literal):
            yield partial(_as_json, equality)
        elif separator := next((mark for mark in _SEPARATORS if mark in literal.strip()), None):
            yield each(f"sorted({{atom}}.split({source.string(separator)}))")
    elif isinstance(literal, dict):
        if literal and all(isinstance(value, list) for value in literal.values()):
            yield each(_SORTED_VALUES)
    elif any(map(_is_sequence, values)) or message.startswith(_SEQUENCE_MESSAGES):
        if equality.method:
            yield partial(_count_equal, equality.method)
        else:
            yield each(_SORTED)
            yield each("sorted({code}, key=repr)")
        if isinstance(literal, list) and literal and all(type(item) is list for item in literal):
            yield each("[sorted(each) for each in {atom}]")
            yield each("sorted(map(sorted, {code}))")


def _assigned(source: SourceFile, side: ast.expr) -> ast.expr:
    """Return a name's value, where its function or its file gives it just one."""
    for scope in source.ancestors(side) if isinstance(side, ast.Name) else ():
        values = [
            node.value
            for node in getattr(scope, "body", ())
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == ast.unparse(side)
        ]
        if values:
            return values[0] if len(values) == 1 else side
    return side


def _is_sequence(node: ast.expr) -> bool:
    made = isinstance(node, ast.Call) and ast.unparse(node.func) in ("list", "tuple", "sorted")
    return made or isinstance(node, ast.List | ast.Tuple | ast.ListComp)


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _in_any_order(statement: ast.stmt, calls: ast.expr, edit: FileEdit) -> None:
    code = edit.source.code(statement)
    if "\n" in code:
        edit.append(calls, "any_order=True")
    else:
        # As a whole statement, it is broken into lines if it becomes too long.
        edit.replace_statement(statement, [f"{code[:-1].rstrip(', ')}, any_order=True)"])


def _count_equal(method: ast.Attribute, edit: FileEdit) -> None:
    edit.replace(method, f"{edit.source.code(method.value)}.assertCountEqual")


def _as_json(equality: Equality, edit: FileEdit) -> None:
    _on_each_side(equality, edit.name("json", "loads", equality.statement) + "({code})", edit)


def _on_each_side(equality: Equality, template: str, edit: FileEdit) -> None:
    for side in equality.sides:
        if template in (_SORTED, _SORTED_VALUES) and _is_sorted(value_of(side)):
            continue
        code = argument(edit.source, side)
        simple = isinstance(side, ast.Name | ast.Call | ast.Attribute | ast.Subscript | ast.Dict)
        one_line = isinstance(side, ast.Constant) and "\n" not in code
        edit.replace(
            side, template.format(code=code, atom=code if simple or one_line else f"({code})")
        )


def _is_sorted(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_sorted, value.values()))
    try:
        return isinstance(value, list) and value == sorted(value)
    except TypeError:
        return False
