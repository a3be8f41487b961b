"""Find the statement at a traceback's line, and follow it into other versions of the file."""

import ast
import tokenize
from dataclasses import dataclass
from difflib import SequenceMatcher

from triage.ingest.source.alignment import clear_best, counterpart, fingerprint
from triage.ingest.source.assertions import assertions_among, is_assertion
from triage.ingest.source.source_file import SourceFile, parse_source
from triage.ingest.source.syntax import (
    Function,
    Scopes,
    Statement,
    last_line,
    line_range,
    qualified_name,
    statements_under,
)

# The share of its statements that a function must keep to be known under a new name.
_RENAME_SIMILARITY = 0.8


@dataclass(frozen=True)
class Site:
    """One statement of a file. For a compound statement, only its header."""

    file: str
    line: int
    first_line: int
    last_line: int
    # Dotted, without `<locals>`: Suite.test_x.inner
    function: str | None
    # On one line, without comments.
    statement: str
    # (3, 3) is the third of the three assertions in `owner`.
    assertion: tuple[int, int] | None = None
    # The test, helper or fixture that holds the statement: `function` without inner functions.
    owner: str | None = None


def site_at(source: str, file: str, line: int) -> Site | None:
    """Return the statement at a line."""
    module = parse_source(source)
    statement = _statement_at(module, line)
    return _site(module, file, statement, line) if statement else None


def find_again(site: Site, old_source: str, new_source: str) -> Site | None:
    """Return the same statement in another version of the file, or None rather than a guess."""
    old, new = parse_source(old_source), parse_source(new_source)
    statement = _statement_at(old, site.line)
    if statement is None:
        return None
    owner = _owner(statement.scopes)
    successor = _successor(old, owner, new) if owner else ()
    if successor is None:
        return None
    before, after = [each.node for each in _body(old, owner)], _body(new, successor)
    index = counterpart(before, before.index(statement.node), [each.node for each in after])
    if index is None:
        return None
    found = after[index]
    same_layout = _extent(old, statement)[1] == _extent(new, found)[1]
    offset = site.line - statement.node.lineno if same_layout else 0
    return _site(new, site.file, found, found.node.lineno + offset)


def renamed_function(function: str, source: str, other_source: str) -> str | None:
    """Return the qualified name that a function has in another version of its file."""
    module = parse_source(source)
    owners = [scopes for scopes in _functions(module) if qualified_name(scopes) == function]
    found = _successor(module, owners[-1], parse_source(other_source)) if owners else None
    return qualified_name(found) if found else None


def site_by_statement(
    source: str, file: str, function: str | None, statement: str, near: int | None = None
) -> Site | None:
    """Find a statement by a traceback's text, which may be only one line of it."""
    module = parse_source(source)
    wanted = _without_spaces(statement)
    if not wanted:
        return None
    whole: list[tuple[Statement, int]] = []
    begun: list[tuple[Statement, int]] = []
    for each in _statements_in(module, function):
        first = each.node.lineno
        if not _could_hold(module, each, wanted):
            continue
        rows = _extent(module, each)[1]
        lines = [_without_spaces(line) for line in module.lines[first - 1 : first - 1 + len(rows)]]
        text = _without_spaces("".join(rows))
        if wanted == text or wanted in lines:
            whole.append((each, first + (lines.index(wanted) if wanted in lines else 0)))
        elif text.startswith(wanted):
            begun.append((each, first))
    found = _clearly_nearest(whole or begun, near)
    return _site(module, file, *found) if found else None


def _could_hold(module: SourceFile, statement: Statement, wanted: str) -> bool:
    """A quick test that spares tokenising every statement of a long file."""
    lines = module.lines[statement.node.lineno - 1 : statement.node.end_lineno]
    return wanted[:4] in _without_spaces("".join(lines))


def _clearly_nearest(
    found: list[tuple[Statement, int]], near: int | None
) -> tuple[Statement, int] | None:
    if len(found) < 2 or near is None:
        return found[0] if len(found) == 1 else None
    best, second = sorted(found, key=lambda each: abs(each[1] - near))[:2]
    return best if 2 * abs(best[1] - near) < abs(second[1] - near) else None


def _statements_in(module: SourceFile, function: str | None) -> list[Statement]:
    if function == "<module>":
        return _body(module, ())
    names = [name for name in (function or "").split(".") if name and not name.startswith("<")]
    if not names:
        return module.statements
    # The class in a test's id may be a generated one, so the bare name is the fallback.
    for wanted in (".".join(names), names[-1]):
        found = [s for s in module.statements if f".{wanted}." in f".{qualified_name(s.scopes)}."]
        if found:
            return found
    return []


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _statement_at(module: SourceFile, line: int) -> Statement | None:
    found = [
        each
        for each in module.statements
        if line in line_range(each.node) and line <= _extent(module, each)[0]
    ]
    # `if broken: self.fail()` is two statements on one line.
    return next(iter([each for each in found if is_assertion(each.node)] or found), None)


def _extent(module: SourceFile, statement: Statement) -> tuple[int, list[str]]:
    """Return the last line of a statement or its header, and its rows without comments."""
    node = statement.node
    first, start = node.lineno, module.column(node.lineno, node.col_offset)
    last = last_line(node)
    end = module.column(last, node.end_col_offset or 0)
    compound = not isinstance(node, ast.expr) and (hasattr(node, "body") or hasattr(node, "cases"))
    rows = module.lines[first - 1 : last]
    rows[-1] = rows[-1][:end]
    rows[0] = rows[0][start:]
    depth = 0
    for token in module.tokens(first, start):
        row, column = token.start
        if row > len(rows):
            break
        if token.type == tokenize.COMMENT:
            rows[row - 1] = rows[row - 1][:column]
        elif token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
            if compound and depth == 0 and token.string == ":":
                rows[row - 1 :] = [rows[row - 1][: column + 1]]
                break
    return first + len(rows) - 1, [row.strip() for row in rows]


def _site(module: SourceFile, file: str, statement: Statement, line: int) -> Site:
    last, rows = _extent(module, statement)
    text = ""
    for row in filter(None, rows):
        if row[0] in ")]}" or text.endswith(("(", "[", "{")):
            text += row
        else:
            text = text.removesuffix("\\") + " " + row
    owner = _owner(statement.scopes)
    assertions = [each.node for each in assertions_among(_body(module, owner))] if owner else []
    counted = statement.node in assertions
    return Site(
        file=file,
        line=line,
        first_line=statement.node.lineno,
        last_line=last,
        function=qualified_name(statement.scopes) if owner else None,
        statement=" ".join(text.split()),
        assertion=(assertions.index(statement.node) + 1, len(assertions)) if counted else None,
        owner=qualified_name(owner),
    )


def _owner(scopes: Scopes) -> Scopes:
    """Return the scopes up to the outermost test function, else up to the outermost function."""
    depths = [depth for depth, scope in enumerate(scopes) if isinstance(scope, Function)]
    tests = [depth for depth in depths if scopes[depth].name.startswith("test")]
    return scopes[: (tests or depths)[0] + 1] if depths else ()


def _body(module: SourceFile, owner: Scopes) -> list[Statement]:
    if owner:
        return list(statements_under(owner[-1], owner))
    return [each for each in module.statements if not _owner(each.scopes)]


def _functions(module: SourceFile) -> list[Scopes]:
    return [(*s.scopes, s.node) for s in module.statements if isinstance(s.node, Function)]


def _successor(old: SourceFile, owner: Scopes, new: SourceFile) -> Scopes | None:
    """Return the function in the new version: by its name, else a new one that clearly is it."""
    name, before, after = qualified_name(owner), _functions(old), _functions(new)
    duplicates = [scopes for scopes in before if qualified_name(scopes) == name]
    if same_name := [scopes for scopes in after if qualified_name(scopes) == name]:
        if len(same_name) == len(duplicates):
            return same_name[duplicates.index(owner)]
        return _most_similar(old, owner, new, same_name)
    known, kept = set(map(qualified_name, before)), set(map(qualified_name, after))
    added = [scopes for scopes in after if qualified_name(scopes) not in known]
    removed = [scopes for scopes in before if qualified_name(scopes) not in kept]
    moved = [scopes for scopes in added if scopes[-1].name == owner[-1].name]
    if len(moved) == 1 == sum(scopes[-1].name == owner[-1].name for scopes in removed):
        return moved[0]
    found = _most_similar(old, owner, new, moved or added)
    return found if found and _most_similar(new, found, old, removed) == owner else None


def _most_similar(
    old: SourceFile, owner: Scopes, new: SourceFile, options: list[Scopes]
) -> Scopes | None:
    before = [fingerprint(each.node) for each in _body(old, owner)]

    def similarity(option: Scopes) -> float:
        after = [fingerprint(each.node) for each in _body(new, option)]
        return SequenceMatcher(None, before, after).ratio()

    best = clear_best(options, similarity)
    return best if best and similarity(best) >= _RENAME_SIMILARITY else None
