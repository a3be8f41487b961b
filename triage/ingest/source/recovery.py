"""Parsing of what is left of a Python file once its broken functions are blanked out."""

import ast
import re

_DEFINITION = re.compile(r"\s*(?:async\s+)?def\s")
_MOST_ATTEMPTS = 8


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def parse_leniently(rows: list[str]) -> tuple[ast.Module, str | None]:
    """Return the tree, at worst an empty one, and the first error. No line number moves."""
    rows, first_error = list(rows), None
    for _ in range(_MOST_ATTEMPTS):
        try:
            return ast.parse("\n".join(rows) + "\n"), first_error
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            first_error = first_error or str(error) or type(error).__name__
            line = getattr(error, "lineno", None)
            if not line or line > len(rows):
                break
            _blank_out(rows, line - 1)
    return ast.Module([], []), first_error


def _blank_out(rows: list[str], broken: int) -> None:
    """Blank the outermost function around a row, so that no count is taken from half of it."""
    start, depth = broken, len(indent_of(rows[broken])) + 1
    for index in range(broken, -1, -1):
        if _starts_code(rows[index]) and len(indent_of(rows[index])) < depth:
            depth = len(indent_of(rows[index]))
            if _DEFINITION.match(rows[index]):
                start = index
    indent, end = indent_of(rows[start]), broken + 1
    while end < len(rows) and (
        not _starts_code(rows[end]) or len(indent_of(rows[end])) > len(indent)
    ):
        end += 1
    placeholder = "def _(): pass" if _DEFINITION.match(rows[start]) else "pass"
    rows[start:end] = [indent + placeholder] + [""] * (end - start - 1)


def _starts_code(row: str) -> bool:
    return row.strip()[:1] not in ("", "#", ")", "]", "}")
