"""A Python file as lines and a syntax tree, however it was saved."""

import ast
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = Function | ast.ClassDef

BOM = "\ufeff"
# Not str.splitlines, which also splits on form feeds and other marks that Python does not count.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_UNPARSABLE = re.compile("[\0\ud800-\udfff]")
_DEFINITION = re.compile(r"\s*(?:async\s+)?def\s")
_MOST_REPAIRS = 8


@dataclass(frozen=True)
class Statement:
    """A statement, an `except` clause or a decorator, and the definitions around it."""

    node: ast.stmt | ast.excepthandler | ast.expr
    scopes: tuple[Scope, ...]


@dataclass(frozen=True, eq=False)
class Module:
    """`lines` keep their line ends. Bytes that Python would refuse read as `?`."""

    lines: list[str]
    tree: ast.Module

    @cached_property
    def statements(self) -> list[Statement]:
        return list(statements_under(self.tree, ()))

    def column(self, line: int, byte_offset: int) -> int:
        """The tree counts bytes; this counts characters."""
        return len(self.lines[line - 1].encode()[:byte_offset].decode(errors="ignore"))

    def tokens(self, line: int, column: int = 0) -> Iterator[tokenize.TokenInfo]:
        """Tokens from that place on, with rows counted from it."""
        rows = (
            self.lines[index][column if index == line - 1 else 0 :].rstrip("\r\n") + "\n"
            for index in range(line - 1, len(self.lines))
        )
        try:
            yield from tokenize.generate_tokens(lambda: next(rows, ""))
        except (tokenize.TokenError, SyntaxError):
            return


def split_lines(source: str) -> list[str]:
    return _LINE.findall(source.removeprefix(BOM))


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


@lru_cache(maxsize=32)
def parse_source(source: str) -> Module:
    """Never fails: a function that does not parse is left out, and at worst the whole file."""
    lines = split_lines(_UNPARSABLE.sub("?", source))
    rows = [line.rstrip("\r\n") for line in lines]
    for _ in range(_MOST_REPAIRS):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return Module(lines, ast.parse("\n".join(rows) + "\n"))
        except SyntaxError as error:
            if not error.lineno or error.lineno > len(rows):
                break
            _leave_out(rows, error.lineno - 1)
        except (RecursionError, MemoryError, ValueError):
            break
    return Module(lines, ast.Module(body=[], type_ignores=[]))


def _leave_out(rows: list[str], broken: int) -> None:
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
    stand_in = "def _(): pass" if _DEFINITION.match(rows[start]) else "pass"
    rows[start:end] = [indent + stand_in] + [""] * (end - start - 1)


def _starts_code(row: str) -> bool:
    return row.strip()[:1] not in ("", "#", ")", "]", "}")


def statements_under(parent: ast.AST, scopes: tuple[Scope, ...]) -> Iterator[Statement]:
    """In source order, nested ones included."""
    for field in ("body", "cases", "handlers", "orelse", "finalbody"):
        for node in getattr(parent, field, ()):
            if isinstance(node, Scope):
                yield from (Statement(decorator, scopes) for decorator in node.decorator_list)
            if not isinstance(node, ast.match_case):
                yield Statement(node, scopes)
            yield from statements_under(
                node, (*scopes, node) if isinstance(node, Scope) else scopes
            )


def qualified_name(scopes: tuple[Scope, ...]) -> str | None:
    return ".".join(scope.name for scope in scopes) or None


def dotted_name(node: ast.AST) -> str:
    """`a.b.c` for `a.b.c`, `a.b.c(x)` and `a(x).b.c`; empty for anything else."""
    parts: list[str] = []
    while isinstance(node, ast.Call | ast.Attribute):
        if isinstance(node, ast.Attribute):
            parts.append(node.attr)
        node = node.func if isinstance(node, ast.Call) else node.value
    if isinstance(node, ast.Name):
        parts.append(node.id)
    return ".".join(reversed(parts))


def last_name(node: ast.AST) -> str:
    return dotted_name(node).rpartition(".")[2]
