"""Find literals in source code, and put expressions into strings."""

import ast
import re
from collections.abc import Iterator

from triage.ingest.source.source_file import CannotEdit, SourceFile
from triage.ingest.source.syntax import Function, is_docstring

Literal = ast.Constant | ast.JoinedStr


def literals_in(scope: ast.AST) -> list[Literal]:
    """Return the constants and f-strings of a scope in their order, but none of its signature."""

    def under(node: ast.AST) -> Iterator[Literal]:
        if isinstance(node, Literal):
            yield node
        elif not is_docstring(node):
            for child in ast.iter_child_nodes(node):
                yield from under(child)

    roots = scope.body if isinstance(scope, Function) else [scope]
    found = (node for root in roots for node in under(root))
    return sorted(found, key=lambda node: (node.lineno, node.col_offset))


def value_of(code: str | None) -> object:
    """Return the value of a literal that a run reported, which is untrusted."""
    try:
        return ast.literal_eval(code or "")
    except (SyntaxError, ValueError, TypeError):
        raise CannotEdit(f"{code} is not a literal") from None


def code_for(source: SourceFile, value: object) -> str:
    """Return a value's literal, in the file's quotes if it is a string."""
    return source.string(value) if isinstance(value, str) else ascii(value)


def statement_holding(scope: Function | ast.Module, node: ast.AST) -> ast.stmt:
    """Return the statement of the scope's own body that holds the node."""
    return next(statement for statement in scope.body if node in ast.walk(statement))


def interpolated(source: SourceFile, node: Literal, part: re.Pattern[str], fields: str) -> str:
    """Return a string as an f-string that has `fields` wherever it had `part`."""
    code = source.code(node)
    is_plain = isinstance(node, ast.Constant)
    if not re.fullmatch(r"""f?("[^"]*"|'[^']*')""", code) or (is_plain and re.search("[{}]", code)):
        raise CannotEdit("the string cannot be made an f-string")
    return "f" * is_plain + part.sub(lambda _: fields, code)
