"""Cutting one construct out of a file. Every other character stays as it was."""

import ast
import re
from functools import lru_cache

from triage.ingest.source.parsing import BOM, Module, indent_of, parse_source, split_lines
from triage.ingest.source.skip_forms import comment_lines_above

Node = ast.stmt | ast.expr | ast.alias | ast.keyword
_REST_OF_LINE = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?:\r\n|\r|\n|\Z)")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*)*,")


class _Text:
    """A source text, addressed by the positions in its tree."""

    def __init__(self, source: str) -> None:
        self.source, self.module, self.lines = source, parse_source(source), split_lines(source)

    def offset(self, line: int, column: int = 0) -> int:
        start = self.source.startswith(BOM) + sum(map(len, self.lines[: line - 1]))
        return start + (self.module.column(line, column) if column else 0)

    def start(self, node: Node) -> int:
        return self.offset(node.lineno, node.col_offset)

    def end(self, node: Node) -> int:
        return self.offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def replace(self, start: int, end: int, new: str = "") -> str:
        return self.source[:start] + new + self.source[end:]

    def alone(self, first: Node, end: int) -> bool:
        before = self.source[self.offset(first.lineno) : self.start(first)]
        return not before.strip() and bool(_REST_OF_LINE.match(self.source, end))

    def without_lines(self, first: int, last: int, comment_lines: int) -> str:
        """Blank lines on both sides do not add up, and none is left to open a block."""
        first -= min(comment_lines, len(comment_lines_above(self.module, first)))
        above = _blank_run(self.lines[: first - 1][::-1])
        below = _blank_run(self.lines[last:])
        opens = first == 1 or self.lines[first - 2].rstrip().endswith(":")
        if last + below == len(self.lines):
            first -= above
        else:
            last += below if opens else min(above, below)
        return self.replace(self.offset(first), self.offset(last + 1))


def _blank_run(lines: list[str]) -> int:
    return next((count for count, line in enumerate(lines) if line.strip()), len(lines))


@lru_cache(maxsize=2)
def _parents(module: Module) -> dict[ast.AST, ast.AST]:
    return {c: node for node in ast.walk(module.tree) for c in ast.iter_child_nodes(node)}


def _block_of(module: Module, node: ast.stmt) -> list[ast.stmt]:
    blocks = (getattr(_parents(module)[node], name, []) for name in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if node in block)


def _fills(block: list[ast.stmt], node: ast.AST) -> bool:
    """Alone in its block, but for a `return` that only the skip made unreachable."""
    match block:
        case [only] | [only, ast.Return(value=None)]:
            return only is node
    return False


def outermost_guard(module: Module, node: ast.stmt | ast.expr) -> ast.stmt | ast.expr:
    """The `if` statements that hold nothing but this statement go with it."""
    parent = _parents(module)[node]
    if isinstance(parent, ast.If) and not parent.orelse and _fills(parent.body, node):
        return outermost_guard(module, parent)
    return node


def remove(source: str, node: ast.stmt | ast.expr, comment_lines: int = 0) -> str:
    """`node` is from `read_module(source)`."""
    text = _Text(source)
    node = outermost_guard(text.module, node)
    parent = _parents(text.module)[node]
    if isinstance(node, ast.stmt):
        return _remove_statement(text, node, comment_lines)
    if node in getattr(parent, "decorator_list", ()):
        first = node.lineno
        while not text.lines[first - 1].lstrip().startswith("@"):
            first -= 1
        last = (node.end_lineno or first) + node.lineno - first
        first -= min(comment_lines, len(comment_lines_above(text.module, first)))
        return text.replace(text.offset(first), text.offset(last + 1))
    if isinstance(parent, ast.Dict):
        key = parent.keys[parent.values.index(node)]
        return _remove_item(text, key or node, node, comment_lines)
    holder = parent if isinstance(parent, ast.keyword) else _parents(text.module)[parent]
    items = getattr(parent, "elts", [node])
    if isinstance(holder, ast.keyword) and holder.arg == "marks" and len(items) == 1:
        return _remove_item(text, holder, holder, comment_lines)
    if isinstance(parent, ast.Set) and len(items) == 1:
        return text.replace(text.start(parent), text.end(parent), "set()")
    keeps_comma = isinstance(parent, ast.Tuple) and len(items) == 2
    if keeps_comma and node is items[0] and not _COMMA.match(source, text.end(items[1])):
        end = text.end(items[1])
        text.source = text.replace(end, end, ",")
        text.lines = split_lines(text.source)
    return _remove_item(text, node, node, comment_lines, keeps_comma)


def _remove_item(
    text: _Text, first: Node, last: Node, comment_lines: int = 0, keeps_comma: bool = False
) -> str:
    """One item of a comma-separated list."""
    start, end = text.start(first), text.end(last)
    comma = _COMMA.match(text.source, end)
    end = comma.end() if comma else end
    if text.alone(first, end):
        last_line = first.lineno + len(split_lines(text.source[start:end])) - 1
        return text.without_lines(first.lineno, last_line, comment_lines)
    if comma:
        return text.source[:start] + text.source[end:].lstrip(" ")
    before = text.source[:start]
    if before.rstrip(" ").endswith(","):
        before = before.rstrip(" ") if keeps_comma else before.rstrip(" ")[:-1]
    return before + text.source[end:]


def _remove_statement(text: _Text, node: ast.stmt, comment_lines: int) -> str:
    parent, block = _parents(text.module)[node], _block_of(text.module, node)
    start, end = text.start(node), text.end(node)
    if _fills(block, node) and not isinstance(parent, ast.Module):
        if isinstance(parent, ast.If) and text.source.startswith("elif", start):
            return text.without_lines(node.lineno, node.end_lineno or 0, comment_lines)
        if isinstance(parent, ast.If) and parent.orelse:
            return _keep_other_branch(text, parent, block)
        # `pass` in a handler would hide the very failure that the skip was for.
        caught = isinstance(parent, ast.ExceptHandler) and not isinstance(node, _Import)
        return text.replace(start, text.end(block[-1]), "raise" if caught else "pass")
    if text.alone(node, end):
        return text.without_lines(node.lineno, node.end_lineno or 0, comment_lines)
    return text.replace(start, end, "pass")


def _keep_other_branch(text: _Text, choice: ast.If, skipping: list[ast.stmt]) -> str:
    """With `pass` in the skip's place, the test would pass there without doing anything."""
    kept = choice.orelse if skipping is choice.body else choice.body
    start, end = text.start(choice), text.end(choice)
    chained = text.source.startswith("elif", start)
    if text.source.startswith("elif", text.start(kept[0])):
        return text.replace(start, text.start(kept[0]) + (0 if chained else len("el")))
    first = min(node.lineno for node in (kept[0], *getattr(kept[0], "decorator_list", ())))
    first = comment_lines_above(text.module, first).start
    if text.source[text.offset(kept[0].lineno) : text.start(kept[0])].strip():
        body = text.source[text.start(kept[0]) : text.end(kept[-1])]
        return text.replace(start, end, f"else: {body}" if chained else body)
    rows = split_lines(text.source[text.offset(first) : text.end(kept[-1])])
    header = text.lines[choice.lineno - 1]
    if chained:
        return text.replace(start, end, "else:" + header[len(header.rstrip()) :] + "".join(rows))
    in_strings = {
        line
        for part in ast.walk(choice)
        if isinstance(part, ast.Constant | ast.JoinedStr)
        for line in range(part.lineno + 1, (part.end_lineno or 0) + 1)
    }
    inner = indent_of(text.lines[kept[0].lineno - 1])
    for index, row in enumerate(rows):
        if first + index not in in_strings and row.startswith(inner):
            rows[index] = indent_of(header) + row.removeprefix(inner)
    return text.replace(text.offset(choice.lineno), end, "".join(rows))


_Import = ast.Import | ast.ImportFrom


def remove_unused_imports(before: str, after: str) -> str:
    """Drop from `after` the imports that `before` used and it does not."""
    orphans = _used_names(parse_source(before)) - _used_names(parse_source(after))
    while orphans:
        text = _Text(after)
        unused = (
            (node, alias)
            for node in (each.node for each in text.module.statements)
            if isinstance(node, _Import)
            for alias in node.names
            if (alias.asname or alias.name.partition(".")[0]) in orphans
            # Marked as imported for its effect, or for other files.
            and not re.search(r"noqa(?!:)|F401", text.lines[alias.lineno - 1])
        )
        if (found := next(unused, None)) is None:
            break
        node, alias = found
        only = len(node.names) == 1
        after = _remove_statement(text, node, 0) if only else _remove_item(text, alias, alias)
    return after


def _used_names(module: Module) -> set[str]:
    """Strings count too: `__all__` and quoted annotations use names."""
    return {
        node.id if isinstance(node, ast.Name) else str(node.value)
        for node in ast.walk(module.tree)
        if isinstance(node, ast.Name)
        or (isinstance(node, ast.Constant) and isinstance(node.value, str))
    }
