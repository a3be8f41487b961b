"""Faults in the product code that a test executes."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from triage.analysis.gate.coverage import Coverage, touches
from triage.analysis.gate.mutation.model import WAYS, Fault
from triage.analysis.gate.mutation.operators import rewrites
from triage.analysis.gate.splices import EMPTY_VALUES, Splice, apply_splices
from triage.base.git import Snapshot
from triage.ingest.source.pytest_config import is_product
from triage.ingest.source.source_file import functions_in, parse_tree
from triage.ingest.source.syntax import Function, last_name, named_scopes, own_nodes, own_statements

MOST_FILES = 30
_WORD = re.compile(r"\w+")
_REORDERING = ("sorted", "reversed", "sort", "reverse", "shuffle", "permutation", "randperm")
_CHANGES_STATE = r"\b{}\b(\[.*\])?( [-+|]?= |\.(append|add|update|setdefault|extend|insert)\()"

Planted = Iterator[tuple[Fault, ast.expr | ast.stmt]]


def _parts(node: ast.AST) -> Iterator[ast.expr | ast.stmt]:
    """A statement and its own expressions, bar messages, annotations and what is assigned to."""
    if isinstance(node, ast.JoinedStr | ast.Assert | ast.ClassDef | Function | ast.pattern):
        return
    if isinstance(node, ast.expr | ast.stmt):
        yield node
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    for name, value in () if is_docstring or isinstance(node, ast.Raise) else ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            skipped = name in ("annotation", "target", "targets") or isinstance(child, ast.stmt)
            if isinstance(child, ast.AST) and not skipped:
                yield from _parts(child)


def _in_scope(file: str, source: str, name: str, scope: ast.AST) -> Planted:
    tree = parse_tree(source)
    modules = {
        alias.asname or alias.name.partition(".")[0]
        for node in tree.body
        if isinstance(node, ast.Import)
        for alias in node.names
    }
    roots: list[ast.AST] = [node for node in own_nodes(scope) if isinstance(node, ast.stmt)]
    if isinstance(scope, Function):
        roots += filter(None, [*scope.args.defaults, *scope.args.kw_defaults])
    seen: Counter[tuple[str, str]] = Counter()
    for root in roots:
        for node in _parts(root):
            texts = list(rewrites(node, modules))
            if node is getattr(root, "test", None) and not isinstance(node, ast.Compare):
                texts.append(f"not ({ast.unparse(node)})")
            for index, text in enumerate(dict.fromkeys(texts)):
                old = ast.unparse(node)
                is_result = isinstance(root, ast.Return) and node is root.value
                yield (
                    Fault(
                        *("code", name, text, file),
                        old=old,
                        occurrence=seen[old, text],
                        line=node.lineno,
                        rank=index + (0 if is_result else 1.5),
                        only_reorders=last_name(getattr(node, "value", node) or node)
                        in _REORDERING,
                    ),
                    node,
                )
                seen[old, text] += 1


@lru_cache(maxsize=256)
def _mutants(file: str, source: str, name: str) -> dict[Fault, ast.expr | ast.stmt]:
    tree = parse_tree(source)
    scope = dict(named_scopes(tree)).get(name) if name else tree
    return dict(_in_scope(file, source, name, scope)) if scope else {}


def _returns(function: Function) -> list[ast.Return]:
    return [node for node in own_nodes(function) if isinstance(node, ast.Return) and node.value]


def planted_in(source: str, fault: Fault) -> str | None:
    """The file's text with the fault; None if this version has no place for it."""
    if fault.kind == "code":
        node = _mutants(fault.file, source, fault.place).get(fault)
        if node is None:
            return None
        around = ("(", ")") if isinstance(node, ast.expr) else ("", "")
        return apply_splices(
            source, [Splice(node, around[0] + fault.way, around[1], keeps_node=False)]
        )
    function = functions_in(source).get(fault.place)
    results = [node.value for node in _returns(function) if node.value] if function else []
    hook = ("_planted.spoiled((", f"), {fault.way!r}, {fault.by!r})")
    return apply_splices(source, [Splice(node, *hook) for node in results]) if results else None


def executed(version: Snapshot, coverage: Coverage) -> list[tuple[str, str, Function]]:
    """The product's functions that ran in the test, with their files and names."""
    files = [file for file in coverage.ran if is_product(file, version)]
    files.sort(key=lambda file: -len(coverage.ran[file]))
    return [
        (file, name, function)
        for file in files[:MOST_FILES]
        for name, function in functions_in(version.read(file)).items()
        if touches(coverage.ran, file, function.body[0].lineno, function.end_lineno or 0)
    ]


def result_kind(coverage: Coverage, file: str, function: Function) -> str | None:
    returned = coverage.returned.get(file, {})
    lines = (
        n for node in _returns(function) for n in range(node.lineno, (node.end_lineno or 0) + 1)
    )
    kinds = [returned[line] for line in lines if line in returned]
    return next((kind for kind in kinds if kind != "none"), next(iter(kinds), None))


def product_faults(version: Snapshot, coverage: Coverage, test_text: str) -> list[Fault]:
    """Faults in what ran, and in the defaults that it or the test reads."""
    named, ran = set(_WORD.findall(test_text)), executed(version, coverage)
    faults = []
    for order, (file, name, function) in enumerate(
        sorted(ran, key=lambda f: f[2].name not in named)
    ):
        if order >= 4 * MOST_FILES:
            break
        distance = 0 if function.name in named else 1
        ways = WAYS.get(result_kind(coverage, file, function) or "", ())
        line = function.body[-1].lineno
        faults += [
            Fault("result", name, way, file, line=line, rank=distance + index / 2 + 0.1)
            for index, way in enumerate(ways)
        ]
        for fault, node in _mutants(file, version.read(file) or "", name).items():
            is_default = node.lineno < function.body[0].lineno
            if is_default or _statement_ran(coverage, file, function, node.lineno):
                faults.append(replace(fault, rank=fault.rank + distance))
    code = "\n".join(ast.unparse(function) for _, _, function in ran)
    return faults + list(_default_faults(version, coverage, named, code))


def import_faults(version: Snapshot, coverage: Coverage, test_text: str) -> list[Fault]:
    """Faults in what ran on import, in the files that the test executes or names."""
    named = set(_WORD.findall(test_text))
    lines = {
        file: ran
        for file, ran in coverage.imported.items()
        if is_product(file, version)
        and (file in coverage.ran or not named.isdisjoint(_WORD.findall(file)))
    }
    faults = product_faults(version, Coverage(ran=lines), test_text)
    for file in list(lines)[:MOST_FILES]:
        source = version.read(file) or ""
        # `product_faults` has the defaults, and knows which of them are only a blank start.
        blank = {n.lineno for n in parse_tree(source).body if _assigned_text(n) in EMPTY_VALUES}
        faults += [f for f in _mutants(file, source, "") if f.line in lines[file] - blank]
    return faults


def _assigned_text(node: ast.stmt) -> str | None:
    value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
    return ast.unparse(value) if value else None


def _statement_ran(coverage: Coverage, file: str, function: Function, line: int) -> bool:
    start = max((s.lineno for s in own_statements(function) if s.lineno <= line), default=line)
    return touches(coverage.ran, file, start, line)


def _default_faults(
    version: Snapshot, coverage: Coverage, named: set[str], code: str
) -> Iterator[Fault]:
    used = named | set(_WORD.findall(code))
    files = [
        file for file in coverage.imported if is_product(file, version) and file.endswith(".py")
    ]
    files.sort(key=lambda file: file not in coverage.ran and named.isdisjoint(_WORD.findall(file)))
    for file in files[:MOST_FILES]:
        source = version.read(file) or ""
        tree = parse_tree(source)
        classes = [
            (name, node) for name, node in named_scopes(tree) if isinstance(node, ast.ClassDef)
        ]
        for name, scope in [("", tree), *classes]:
            own = [node for node in own_nodes(scope) if isinstance(node, ast.stmt)]
            settings = [node for node in own if _is_read_default(node, used, code)]
            lines = {n for node in settings for n in range(node.lineno, (node.end_lineno or 0) + 1)}
            for fault, node in _mutants(file, source, name).items() if settings else ():
                if isinstance(node, ast.expr) and node.lineno in lines:
                    yield replace(fault, rank=fault.rank - 1)


def _is_read_default(node: ast.AST, used: set[str], code: str) -> bool:
    """A blank state that the test goes on to fill is where it starts from, not what it checks."""
    if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
        return False
    name = last_name(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    if name not in used:
        return False
    blank = ast.unparse(node.value) in EMPTY_VALUES
    return not (blank and re.search(_CHANGES_STATE.format(name), code))
