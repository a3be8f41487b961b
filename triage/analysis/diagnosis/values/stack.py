"""The project's own statements on the way to a comparison."""

import ast
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from triage.base.git import Snapshot
from triage.ingest.logs.model import Frame
from triage.ingest.source.source_file import CannotEdit, SourceFile, parse_for_editing
from triage.ingest.source.syntax import Function, Located, last_line

TEST_CODE = re.compile(
    r"(^|/)(_?(tests?|testing)(/|\.py$)|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)"
)


@dataclass(frozen=True)
class StackStep:
    source: SourceFile
    function: Function
    statement: ast.stmt

    def calls(self) -> list[ast.Call]:
        """Outermost first."""
        return [node for node in ast.walk(self.statement) if isinstance(node, ast.Call)]


def source_of(snapshot: Snapshot, file: str) -> SourceFile | None:
    text = snapshot.read(file)
    with suppress(CannotEdit):
        return None if text is None else parse_for_editing(file, text)
    return None


def steps_to(
    snapshot: Snapshot, frames: Iterable[Frame], libraries: Sequence[str]
) -> list[StackStep]:
    """Outermost first. A library's frames are left out even where the checkout holds them."""
    steps: list[StackStep] = []
    for frame in frames:
        source = None if frame.file.split("/")[0] in libraries else source_of(snapshot, frame.file)
        if source is not None:
            with suppress(CannotEdit):
                step = StackStep(
                    source, source.function_at(frame.line), source.statement_at(frame.line)
                )
                # A comprehension has a frame of its own.
                steps += [step] if step not in steps[-1:] else []
    return steps


def name_of(node: ast.AST) -> str:
    """The last part of a name, or of the name that a call calls."""
    named = node.func if isinstance(node, ast.Call) else node
    return getattr(named, "attr", None) or str(getattr(named, "id", ""))


def span(node: Located) -> list[int]:
    """How the probe is told of a node."""
    return [node.lineno, node.col_offset, last_line(node), node.end_col_offset or 0]


def argument(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    if position is not None and 0 <= position < len(call.args):
        starred = any(isinstance(given, ast.Starred) for given in call.args[: position + 1])
        return None if starred else call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def position_of(function: Function, parameter: str) -> int | None:
    """Where a caller gives the parameter, if not by name."""
    names = [given.arg for given in (*function.args.posonlyargs, *function.args.args)]
    names = names[1:] if names[:1] in (["self"], ["cls"]) else names
    return names.index(parameter) if parameter in names else None


def assignments(scope: ast.AST, name: str) -> list[ast.expr]:
    """The values that a function gives a name, or that a class or module does at its top."""
    nodes = ast.walk(scope) if isinstance(scope, Function) else ast.iter_child_nodes(scope)
    values = []
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                pairs = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = list(zip(target.elts, node.value.elts, strict=False))
                values += [value for to, value in pairs if getattr(to, "id", None) == name]
    return values


def latest_value(function: Function, name: ast.Name) -> ast.expr | None:
    """What the function last assigned to a name, above this use of it."""
    earlier = [
        value
        for value in assignments(function, name.id)
        if (last_line(value), value.end_col_offset or 0) <= (name.lineno, name.col_offset)
    ]
    return max(earlier, key=span, default=None)
