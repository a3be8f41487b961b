"""Remove one statement, decorator or list item from a file, leaving all else as it was."""

import ast
import re

from triage.ingest.source.recovery import indent_of
from triage.ingest.source.source_file import SourceFile, parse_source, split_lines
from triage.ingest.source.syntax import (
    Import,
    Located,
    first_line,
    last_line,
    names_in,
    strings_in,
)

_REST_OF_LINE = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?:\r\n|\r|\n|\Z)")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*)*,")


def _is_alone(source: SourceFile, first: Located, end: int) -> bool:
    """Whether the text from `first` to `end` has its lines to itself, but for a comment."""
    return not source.before(first).strip() and bool(_REST_OF_LINE.match(source.text, end))


def _without_lines(source: SourceFile, first: int, last: int, comment_lines: int) -> str:
    """Remove whole lines. Blank lines on both sides do not add up, and none opens a block."""
    first -= min(comment_lines, len(source.comments_above(first)))
    above = _blank_run(source.lines[: first - 1][::-1])
    below = _blank_run(source.lines[last:])
    opens = first == 1 or source.lines[first - 2].rstrip().endswith(":")
    if last + below == len(source.lines):
        first -= above
    else:
        last += below if opens else min(above, below)
    return source.replaced(source.line_start(first), source.line_start(last + 1))


def _blank_run(lines: list[str]) -> int:
    return next((count for count, line in enumerate(lines) if line.strip()), len(lines))


def _block_of(source: SourceFile, node: ast.stmt) -> list[ast.stmt]:
    blocks = (getattr(source.parents[node], name, []) for name in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if node in block)


def _fills(block: list[ast.stmt], node: ast.AST) -> bool:
    """Whether the node is alone in its block, but for a `return` that a skip made unreachable."""
    match block:
        case [only] | [only, ast.Return(value=None)]:
            return only is node
    return False


def outermost_guard(source: SourceFile, node: ast.stmt | ast.expr) -> ast.stmt | ast.expr:
    """Return the outermost `if` that holds nothing but this node, or else the node."""
    parent = source.parents[node]
    if isinstance(parent, ast.If) and not parent.orelse and _fills(parent.body, node):
        return outermost_guard(source, parent)
    return node


def remove(source: SourceFile, node: ast.stmt | ast.expr, comment_lines: int = 0) -> str:
    """Return the text without a node of `source` and up to `comment_lines` comments above it."""
    node = outermost_guard(source, node)
    parent = source.parents[node]
    if isinstance(node, ast.stmt):
        return _remove_statement(source, node, comment_lines)
    if node in getattr(parent, "decorator_list", ()):
        first = node.lineno
        while not source.lines[first - 1].lstrip().startswith("@"):
            first -= 1
        last = (node.end_lineno or first) + node.lineno - first
        first -= min(comment_lines, len(source.comments_above(first)))
        return source.replaced(source.line_start(first), source.line_start(last + 1))
    if isinstance(parent, ast.Dict):
        key = parent.keys[parent.values.index(node)]
        return _remove_item(source, key or node, node, comment_lines)
    holder = parent if isinstance(parent, ast.keyword) else source.parents[parent]
    items = getattr(parent, "elts", [node])
    if isinstance(holder, ast.keyword) and holder.arg == "marks" and len(items) == 1:
        return _remove_item(source, holder, holder, comment_lines)
    if isinstance(parent, ast.Set) and len(items) == 1:
        return source.replaced(source.start(parent), source.end(parent), "set()")
    keeps_comma = isinstance(parent, ast.Tuple) and len(items) == 2
    if keeps_comma and node is items[0] and not _COMMA.match(source.text, source.end(items[1])):
        end = source.end(items[1])
        source = parse_source(source.replaced(end, end, ","))
    return _remove_item(source, node, node, comment_lines, keeps_comma)


def _remove_item(
    source: SourceFile,
    first: Located,
    last: Located,
    comment_lines: int = 0,
    keeps_comma: bool = False,
) -> str:
    """Remove one item of a comma-separated list."""
    start, end = source.start(first), source.end(last)
    comma = _COMMA.match(source.text, end)
    end = comma.end() if comma else end
    if _is_alone(source, first, end):
        final = first.lineno + len(split_lines(source.text[start:end])) - 1
        return _without_lines(source, first.lineno, final, comment_lines)
    if comma:
        return source.text[:start] + source.text[end:].lstrip(" ")
    before = source.text[:start]
    if before.rstrip(" ").endswith(","):
        before = before.rstrip(" ") if keeps_comma else before.rstrip(" ")[:-1]
    return before + source.text[end:]


def _remove_statement(source: SourceFile, node: ast.stmt, comment_lines: int) -> str:
    parent, block = source.parents[node], _block_of(source, node)
    start, end = source.start(node), source.end(node)
    if _fills(block, node) and not isinstance(parent, ast.Module):
        if isinstance(parent, ast.If) and source.text.startswith("elif", start):
            return _without_lines(source, node.lineno, last_line(node), comment_lines)
        if isinstance(parent, ast.If) and parent.orelse:
            return _keep_other_branch(source, parent, block)
        # `pass` in a handler would hide the very failure that the skip was for.
        caught = isinstance(parent, ast.ExceptHandler) and not isinstance(node, Import)
        return source.replaced(start, source.end(block[-1]), "raise" if caught else "pass")
    if _is_alone(source, node, end):
        return _without_lines(source, node.lineno, last_line(node), comment_lines)
    return source.replaced(start, end, "pass")


def _keep_other_branch(source: SourceFile, choice: ast.If, skipping: list[ast.stmt]) -> str:
    """Replace an `if` by its other branch. With `pass`, the test would pass by doing nothing."""
    kept = choice.orelse if skipping is choice.body else choice.body
    start, end = source.start(choice), source.end(choice)
    chained = source.text.startswith("elif", start)
    if source.text.startswith("elif", source.start(kept[0])):
        return source.replaced(start, source.start(kept[0]) + (0 if chained else len("el")))
    first = source.comments_above(first_line(kept[0])).start
    if source.before(kept[0]).strip():
        body = source.text[source.start(kept[0]) : source.end(kept[-1])]
        return source.replaced(start, end, f"else: {body}" if chained else body)
    rows = split_lines(source.text[source.line_start(first) : source.end(kept[-1])])
    header = source.lines[choice.lineno - 1]
    if chained:
        return source.replaced(start, end, "else:" + header[len(header.rstrip()) :] + "".join(rows))
    in_strings = source.lines_inside_strings(choice)
    inner = indent_of(source.lines[kept[0].lineno - 1])
    for index, row in enumerate(rows):
        if first + index not in in_strings and row.startswith(inner):
            rows[index] = indent_of(header) + row.removeprefix(inner)
    return source.replaced(source.line_start(choice.lineno), end, "".join(rows))


def remove_unused_imports(before: str, after: str) -> str:
    """Drop from `after` the imports that `before` used and it does not."""
    unused_names = _used_names(parse_source(before)) - _used_names(parse_source(after))
    while unused_names:
        source = parse_source(after)
        unused = (
            (node, alias)
            for node in (each.node for each in source.statements)
            if isinstance(node, Import)
            for alias in node.names
            if (alias.asname or alias.name.partition(".")[0]) in unused_names
            # Marked as imported for its effect, or for other files.
            and not re.search(r"noqa(?!:)|F401", source.lines[alias.lineno - 1])
        )
        if (found := next(unused, None)) is None:
            break
        node, alias = found
        only = len(node.names) == 1
        after = _remove_statement(source, node, 0) if only else _remove_item(source, alias, alias)
    return after


def _used_names(source: SourceFile) -> set[str]:
    """Return the names and the strings, since `__all__` and quoted annotations use names too."""
    return {*names_in(source.tree), *strings_in(source.tree)}
