"""Tell the probe's `comparisons` instrument where a test compares without a library's help."""

import ast
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from triage.analysis.diagnosis.values import (
    TEST_CODE,
    StackStep,
    is_approx,
    latest_value,
    source_of,
    span,
)
from triage.base.git import Snapshot
from triage.ingest.source.imports import imported_names
from triage.ingest.source.source_file import SourceFile
from triage.ingest.source.syntax import Function, last_name

MOST_FUNCTIONS = 30
_MAGNITUDES = ("abs", "fabs", "absolute", "norm", "vector_norm", "square", "pow", "hypot")
_ORDERINGS = re.compile(r"assert(Less|Greater)(Equal)?|assert_array_less")
_WRAPPED_IF_NAMED = re.compile(r"\b(allclose|isclose|array_equal|equal|same)\b")
Reached = list[tuple[SourceFile, Function]]


@dataclass(frozen=True)
class ToleranceFormula:
    """A hand-written comparison `measure < limit`, whose measure is the size of a difference."""

    measure: ast.expr
    limit: ast.expr
    difference: ast.BinOp

    @property
    def name(self) -> str:
        """An id that is the same wherever the measure is spelled the same."""
        text = ast.unparse(self.measure) + ast.unparse(self.difference)
        return str(zlib.crc32(text.encode()))


def reached_from(snapshot: Snapshot, starts: Reached, libraries: Sequence[str]) -> Reached:
    """Return these functions, and the test code that they call."""
    sources = list(dict.fromkeys(source for source, _ in starts))
    sources += [
        other for source in sources for other in _imported_test_code(snapshot, source, libraries)
    ]
    known: dict[str, Reached] = {}
    for source in dict.fromkeys(sources):
        for node in ast.walk(source.tree):
            if isinstance(node, Function) and not node.name.startswith("test"):
                known.setdefault(node.name, []).append((source, node))
    reached = list(dict.fromkeys(starts))
    for _, function in reached:
        for call in ast.walk(function):
            called = known.get(last_name(call), []) if isinstance(call, ast.Call) else []
            # So common a name belongs to the models and closures of many tests.
            if len(called) <= 2 and len(reached) < MOST_FUNCTIONS:
                reached += [pair for pair in called if pair not in reached]
    return reached


def _imported_test_code(
    snapshot: Snapshot, source: SourceFile, libraries: Sequence[str]
) -> Iterator[SourceFile]:
    folder = source.path.rpartition("/")[0]
    for dotted in dict.fromkeys(imported_names(source, source.tree.body).values()):
        for module in (dotted, dotted.rpartition(".")[0]):
            file = module.strip(".").replace(".", "/") + ".py"
            for path in (file, f"{folder}/{file}"):
                wanted = TEST_CODE.search(path) and path.split("/")[0] not in libraries
                if wanted and (found := source_of(snapshot, path)):
                    yield found


def options_for(reached: Reached, steps: Sequence[StackStep], libraries: Sequence[str]) -> Any:
    """Return the instrument's options: the expressions to record, and the checks to let pass.

    `steps` lead to a failure, whose statement is guarded whatever it is called.
    """
    plans: dict[str, dict[str, list[Any]]] = {
        s.path: {"taps": [], "guards": []} for s, _ in reached
    }

    def add(source: SourceFile, part: str, entry: Any) -> None:
        if entry not in plans[source.path][part]:
            plans[source.path][part].append(entry)

    owners = {node: source for source, function in reached for node in ast.walk(function)}
    failing = [step.statement for step in steps[-1:]]
    for source, function in reached:
        for node in ast.walk(function):
            if isinstance(node, ast.stmt) and (node in failing or _is_check(source, node)):
                add(source, "guards", span(node))
            for tapped, label in _taps(source, node, function, reached):
                add(owners[tapped], "taps", [span(tapped), label])
    names = {name for source, _ in reached for name in _WRAPPED_IF_NAMED.findall(source.text)}
    names |= {"allclose"} if "same" in names else set()
    return {"plans": plans, "names": sorted(names), "libraries": list(libraries)}


def _is_check(source: SourceFile, statement: ast.stmt) -> bool:
    """Whether the statement is an assertion whose failure nothing is waiting to catch."""
    called = last_name(statement.value) if isinstance(statement, ast.Expr) else ""
    if not (isinstance(statement, ast.Assert) or called.startswith("assert") or called == "fail"):
        return False
    return not any(
        bool(outer.handlers)
        if isinstance(outer, ast.Try)
        else isinstance(outer, ast.With)
        and any("aises" in last_name(item.context_expr) for item in outer.items)
        for outer in source.ancestors(statement)
    )


def _taps(
    source: SourceFile, node: ast.AST, function: Function, reached: Reached
) -> Iterator[tuple[ast.expr, str]]:
    if formula := formula_in(node, function, reached):
        key = "-".join(map(str, span(formula.difference)))
        yield formula.difference.left, f"minuend {key}"
        yield formula.difference.right, f"subtrahend {key}"
        yield formula.measure, f"measure {key} {formula.name}"
        yield formula.limit, f"limit {key} {formula.name}"
    elif isinstance(node, ast.Compare) and [type(op) for op in node.ops] == [ast.Eq]:
        sides = (node.left, *node.comparators)
        statement = next(n for n in source.ancestors(node) if isinstance(n, ast.stmt))
        if _is_check(source, statement) and not any(map(is_approx, sides)):
            key = "-".join(map(str, span(node)))
            yield from zip(sides, (f"first {key}", f"second {key}"), strict=True)


def formula_in(node: ast.AST, function: Function, reached: Reached) -> ToleranceFormula | None:
    """Return the hand-written comparison that the node is, if it is one."""
    sides: list[ast.expr] = []
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        if isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            sides = [node.left, *node.comparators]
    elif isinstance(node, ast.Call) and _ORDERINGS.fullmatch(last_name(node)):
        sides = node.args[:2]
    if len(sides) != 2:
        return None
    found = [_difference_in(side, function, reached) for side in sides]
    # With a difference on both sides, the smaller side is the one under test.
    is_greater = isinstance(getattr(node, "ops", [None])[0], ast.Gt | ast.GtE)
    for index in (1, 0) if is_greater or "Greater" in last_name(node) else (0, 1):
        if difference := found[index]:
            return ToleranceFormula(sides[index], sides[1 - index], difference)
    return None


def _difference_in(measure: ast.expr, function: Function, reached: Reached) -> ast.BinOp | None:
    """Find the outermost subtraction inside a magnitude, through variables and helpers."""
    waiting: list[tuple[ast.AST, Function, bool]] = [(measure, function, False)]
    seen = set()
    for node, scope, inside in waiting:
        if node in seen:
            continue
        seen.add(node)
        operator = getattr(node, "op", None)
        if inside and isinstance(node, ast.BinOp) and isinstance(operator, ast.Sub):
            return node
        inside |= last_name(node) in _MAGNITUDES or isinstance(operator, ast.Pow)
        waiting += [(child, scope, inside) for child in ast.iter_child_nodes(node)]
        if isinstance(node, ast.Name) and (value := latest_value(scope, node)):
            waiting.append((value, scope, inside))
        waiting += [
            (result, helper, inside)
            for _, helper in reached
            if isinstance(node, ast.Call) and helper.name == last_name(node)
            for result in ast.walk(helper)
            if isinstance(result, ast.Return)
        ]
    return None
