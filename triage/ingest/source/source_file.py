"""A parsed Python file that knows where in its text each node stands."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from triage.ingest.source.parsing import BOM, split_lines
from triage.ingest.source.syntax import Function

Located = ast.stmt | ast.expr | ast.arg | ast.keyword | ast.alias

_STRAY_BYTE = re.compile("[\udc80-\udcff]")


class CannotEdit(Exception):
    """The code has no shape to which this change safely applies."""


class SourceFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        first = int(text.startswith(BOM))
        readable = _STRAY_BYTE.sub("_", text[first:])
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(readable)
        except (SyntaxError, ValueError) as error:
            raise CannotEdit(f"{path} does not parse: {error}") from None
        self.lines = split_lines(readable)
        self._starts = list(accumulate(map(len, self.lines), initial=first))
        self.newline = "\r\n" if self.lines and self.lines[0].endswith("\r\n") else "\n"

    def line_start(self, number: int) -> int:
        return self._starts[number - 1]

    def _offset(self, line: int, column: int) -> int:
        return self.line_start(line) + len(self.lines[line - 1].encode()[:column].decode())

    def start(self, node: Located) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Located) -> int:
        return self._offset(last_line(node), node.end_col_offset or 0)

    def code(self, node: Located) -> str:
        return self.text[self.start(node) : self.end(node)]

    def before(self, node: Located) -> str:
        """What stands before the node on its first line."""
        return self.text[self.line_start(node.lineno) : self.start(node)]

    def after(self, node: Located) -> str:
        """What stands after the node on its last line."""
        return self.text[self.end(node) : self.line_start(last_line(node) + 1)].rstrip("\r\n")

    def indent(self, statement: ast.stmt) -> str:
        """Of a statement that has its lines to itself."""
        if self.before(statement).strip() or self.after(statement).lstrip().startswith(";"):
            raise CannotEdit(f"line {statement.lineno} holds more than one statement")
        return self.before(statement)

    @cached_property
    def step(self) -> str:
        """One level of indentation."""
        blocks = (node for node in self.tree.body if isinstance(node, Function | ast.ClassDef))
        indents = (self.before(block.body[0]) for block in blocks)
        return next((indent for indent in indents if indent.isspace()), "    ")

    @cached_property
    def width(self) -> int:
        """A line length that the project's linter will allow."""
        longest = max((len(line.rstrip()) for line in self.lines), default=0)
        return min(max(longest, 88), 100)

    @cached_property
    def _quote(self) -> str:
        return "'" if self.text.count("'") > self.text.count('"') else '"'

    def string(self, value: str) -> str:
        """A literal in the file's own quotes."""
        literal = ascii(value)
        if "'" in value or '"' in value:
            return literal
        return self._quote + literal[1:-1] + self._quote

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def class_of(self, function: Function) -> ast.ClassDef | None:
        scopes = (n for n in self.ancestors(function) if isinstance(n, Function | ast.ClassDef))
        scope = next(scopes, None)
        return scope if isinstance(scope, ast.ClassDef) else None

    def function_at(self, line: int) -> Function:
        """The innermost function around a line, its decorators included."""
        around = [node for node in self._statements_at(line) if isinstance(node, Function)]
        if not around:
            raise CannotEdit(f"line {line} is in no function")
        return around[-1]

    def statement_at(self, line: int) -> ast.stmt:
        around = self._statements_at(line)
        if not around:
            raise CannotEdit(f"line {line} is in no statement")
        return around[-1]

    def _statements_at(self, line: int) -> list[ast.stmt]:
        statements = (node for node in self._parents if isinstance(node, ast.stmt))
        return [node for node in statements if first_line(node) <= line <= last_line(node)]


def first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])


def last_line(node: Located) -> int:
    return node.end_lineno or node.lineno


def body_statements(function: Function) -> list[ast.stmt]:
    """The body, less its docstring and the imports that open it."""
    body = function.body[ast.get_docstring(function) is not None :]
    while body and isinstance(body[0], ast.Import | ast.ImportFrom):
        body = body[1:]
    if not body:
        raise CannotEdit(f"{function.name} does nothing")
    return body


def parameters(function: Function) -> list[str]:
    given = function.args
    return [argument.arg for argument in (*given.posonlyargs, *given.args, *given.kwonlyargs)]


def local_names(function: Function) -> set[str]:
    """Its parameters and all that it assigns."""
    names = set(parameters(function))
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, Function | ast.ClassDef) and node is not function:
            names.add(node.name)
    return names
