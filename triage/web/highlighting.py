"""Colour for Python source, a line at a time."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup, escape
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

_CLASSES: dict[Any, str] = {
    Comment: "comment",
    String: "string",
    Number: "number",
    Keyword: "keyword",
    Operator.Word: "keyword",
    Name.Function: "name",
    Name.Decorator: "name",
}


def highlighted(lines: Sequence[str]) -> list[Markup]:
    marked = [Markup()]
    for _, kind, text in PythonLexer().get_tokens_unprocessed("\n".join(lines) + "\n"):
        name = next((name for family, name in _CLASSES.items() if kind in family), None)
        for index, part in enumerate(text.split("\n")):
            marked += [Markup()] * bool(index)
            span = Markup('<span class="{}">{}</span>')
            marked[-1] += span.format(name, part) if name and part else escape(part)
    return marked[: len(lines)]
