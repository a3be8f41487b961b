"""A statement in a test, and the same statement in another version of its file."""

import ast
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache


@dataclass(frozen=True)
class Site:
    file: str
    line: int
    first_line: int
    last_line: int
    function: str | None
    statement: str
    assertion: tuple[int, int] | None = None


def is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return any(is_assertion(item.context_expr) for item in node.items)
    if isinstance(node, ast.Expr):
        return is_assertion(node.value)
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func).rpartition(".")[2]
        return name.startswith("assert") or name in ("fail", "raises", "warns")
    return isinstance(node, ast.Assert)


@lru_cache(maxsize=8)
def _sites(source: str, file: str) -> list[Site]:
    try:
        tree = ast.parse(source.lstrip("\ufeff"))
    except (SyntaxError, ValueError):
        return []
    lines, found = source.split("\n"), []

    def visit(node: ast.AST, scope: tuple[str, ...]) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                found.append((child, ".".join(scope) or None))
            named = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            visit(child, (*scope, getattr(child, "name", "")) if named else scope)

    visit(tree, ())
    assertions: dict[str | None, list[ast.stmt]] = {}
    for node, function in found:
        if is_assertion(node):
            assertions.setdefault(function, []).append(node)
    sites = []
    for node, function in found:
        body = getattr(node, "body", None)
        last = max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or node.lineno
        own = assertions.get(function, [])
        text = " ".join(" ".join(lines[node.lineno - 1 : last]).split())
        place = (own.index(node) + 1, len(own)) if node in own else None
        sites.append(Site(file, node.lineno, node.lineno, last, function, text, place))
    return sites


def site_at(source: str, file: str, line: int) -> Site | None:
    hits = [site for site in _sites(source, file) if site.first_line <= line <= site.last_line]
    return hits[-1] if hits else None


def assertions_in(source: str, file: str, function: str) -> list[Site]:
    return [s for s in _sites(source, file) if s.function == function and s.assertion]


def find_again(site: Site, old_source: str, new_source: str) -> Site | None:
    old = [s for s in _sites(old_source, site.file) if s.function == site.function]
    new = [s for s in _sites(new_source, site.file) if s.function == site.function]
    index = [s.first_line for s in old].index(site.first_line)
    matcher = SequenceMatcher(None, [s.statement for s in old], [s.statement for s in new])
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        if start <= index < end and end - start == new_end - new_start:
            return new[new_start + index - start]
    return None


def site_by_statement(
    source: str, file: str, function: str | None, statement: str, near: int | None
) -> Site | None:
    text = " ".join(statement.split())
    hits = [s for s in _sites(source, file) if s.statement.startswith(text)]
    hits = [s for s in hits if not function or (s.function or "").endswith(function)]
    return min(hits, key=lambda s: abs(s.line - (near or 0)), default=None)
