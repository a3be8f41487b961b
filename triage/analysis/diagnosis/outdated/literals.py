"""Write a new value in the way that an old literal was written."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from triage.analysis.diagnosis.findings import TextEdit
from triage.ingest.source.source_file import SourceFile

_OPENING = re.compile(r"""([rRuU]?)('''|\"\"\"|'|")(\\\r?\n)?""")
_NOT_A_LITERAL = object()


def value_of(node: ast.expr) -> Any:
    """Evaluate a literal. Any other expression gives a value that equals nothing."""
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return _NOT_A_LITERAL


def is_literal(node: ast.expr) -> bool:
    return value_of(node) is not _NOT_A_LITERAL


def edits_for(source: SourceFile, old: ast.expr, new: Any) -> Iterator[TextEdit]:
    """Yield edits for only the items that differ, so that the comments between them stay."""
    if value_of(old) == new:
        return
    if isinstance(old, ast.List | ast.Tuple) and isinstance(new, list | tuple):
        if len(old.elts) == len(new):
            for item, value in zip(old.elts, new, strict=True):
                yield from edits_for(source, item, value)
            return
        new = list(new) if isinstance(old, ast.List) else tuple(new)
    if isinstance(old, ast.Dict) and isinstance(new, dict) and value_of(old).keys() == new.keys():
        for key, item in zip(value_of(old), old.values, strict=False):
            yield from edits_for(source, item, new[key])
        return
    text = _spelled(source, old, new).replace("\n", source.newline)
    yield TextEdit(source.path, source.start(old), source.end(old), text)


def _spelled(source: SourceFile, old: ast.expr, new: Any) -> str:
    code = source.code(old)
    if isinstance(new, str) and (opening := _OPENING.match(code)):
        return string_like(new, opening[1], opening[2], bool(opening[3]) or "\n" not in code)
    if type(new) is int and re.fullmatch(r"-?\d{1,3}(_\d{3})+", code):
        return f"{new:_}"
    flat = _display(source, new)
    if "\n" not in code or not isinstance(new, list | tuple | dict) or not new:
        return flat
    line = source.lines[old.lineno - 1]
    indent = line[: len(line) - len(line.lstrip())]
    rows = "".join(f"{indent}{source.step}{item},\n" for item in _items(source, new))
    return f"{flat[0]}\n{rows}{indent}{flat[-1]}"


def _items(source: SourceFile, value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{_display(source, k)}: {_display(source, v)}" for k, v in value.items()]
    items = [_display(source, item) for item in value]
    return sorted(items) if isinstance(value, set) else items


def _display(source: SourceFile, value: Any) -> str:
    if isinstance(value, str):
        return source.string(value)
    if not isinstance(value, list | tuple | dict | set) or not value:
        return repr(value)
    opening, closing = {list: ("[", "]"), tuple: ("(", ")")}.get(type(value), ("{", "}"))
    lone = "," if isinstance(value, tuple) and len(value) == 1 else ""
    return f"{opening}{', '.join(_items(source, value))}{lone}{closing}"


def string_like(value: str, prefix: str, quote: str, own_line: bool) -> str:
    """Write a literal in these quotes. With `own_line`, several lines start on a new one."""
    mark, is_long = quote[0], len(quote) == 3
    kept = "\n\t" if is_long else ""
    is_plain = all(character.isprintable() or character in kept for character in value)
    if prefix.lower() == "r" and is_plain and quote not in value and value[-1:] not in (mark, "\\"):
        return f"{prefix}{quote}{value}{quote}"
    body = "".join(
        character
        if character in kept or (character.isprintable() and character != "\\")
        else character.encode("unicode_escape").decode()
        for character in value
    )
    # In a long string, only a quote that could end it needs a backslash.
    body = re.sub(rf"{mark}(?={mark}{mark}|{mark}?\Z)" if is_long else mark, rf"\\{mark}", body)
    start = "\\\n" if is_long and own_line and "\n" in value else ""
    return f"{quote}{start}{body}{quote}"
