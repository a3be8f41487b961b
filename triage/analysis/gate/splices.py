"""Edits to a Python file that move no line, and which of its statements are checks."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass

from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.source_file import parse_source
from triage.ingest.source.syntax import last_name

EMPTY_VALUES = ("0", "0.0", "None", "[]", "{}", "set()", "dict()", "list()")
# Helpers that are called as a statement for the sake of what they check.
_CHECKING_NAME = re.compile(r"_*(assert|check|verify|expect|compare|validate|test|common)", re.I)


def checks_something(node: ast.AST) -> bool:
    """Whether a statement asserts, or calls a helper whose name says that it checks."""
    called = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and node.value
    if called and _CHECKING_NAME.match(last_name(called)):
        return True
    return isinstance(node, ast.stmt) and is_assertion(node)


@dataclass(frozen=True)
class Splice:
    """Text to put around a node or, without `keeps_node`, in its place."""

    node: ast.expr | ast.stmt
    before: str
    after: str = ""
    keeps_node: bool = True


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """Return the text with the splices made. Those that keep their nodes may nest, outer first."""
    source, insertions = parse_source(text), []
    for depth, splice in enumerate(splices, 1):
        start, end = source.start(splice.node), source.end(splice.node)
        if splice.keeps_node:
            insertions += [(start, depth, start, splice.before), (end, -depth, end, splice.after)]
        else:
            padding = "\n" * text.count("\n", start, end)
            insertions.append((start, depth, end, splice.before + padding + splice.after))
    for start, _, end, new in sorted(insertions, reverse=True):
        text = text[:start] + new + text[end:]
    return text
