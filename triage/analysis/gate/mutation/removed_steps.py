"""Run a test without its own work, to see whether the patch alone satisfies its assertion.

This needs no fault in the project's code, so it also covers the state of an installed package.
"""

import ast
import re
from collections.abc import Collection
from dataclasses import replace

from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.mutation.comparison import MutationComparison
from triage.analysis.gate.mutation.instrumentation import WiredTest
from triage.analysis.gate.mutation.subject_version import Side, passed
from triage.analysis.gate.splices import Splice, apply_splices
from triage.ingest.source.source_file import split_lines
from triage.ingest.source.syntax import header_text, last_name, own_statements

# With the other causes, a step that is left out may change the old test's luck or its rounding.
_CAUSES = ("stale-cache", "order-dependence", "resource", "environment")


def passes_without_work(
    change: AppliedPatch,
    duel: MutationComparison,
    old: WiredTest,
    new: WiredTest,
    failing: Collection[int],
) -> str | None:
    """The last step before the failing assertion, if only the old test needs its steps."""
    if not (duel.cause and duel.cause.kind in _CAUSES and failing):
        return None
    steps = _steps(change, old, new, failing)
    earlier = [n for n in own_statements(old.function) if n.lineno < min(failing)]
    work = [header_text(node) for node in earlier if header_text(node) in steps]
    if not work:
        return None

    def without(side: Side, test: WiredTest) -> Side:
        nodes = [node for node in own_statements(test.function) if header_text(node) in steps]
        text = apply_splices(
            test.source, [Splice(node, "pass", keeps_node=False) for node in nodes]
        )
        return replace(side, wiring={test.file: text})

    (trial,) = duel.run("the new test, without its steps", [without(duel.new, new).meeting(None)])
    if not passed(trial):
        return None
    (trial,) = duel.run("the old test, without its steps", [without(duel.old, old).meeting(None)])
    frames = trial.record.errors[0].frames if trial.record and trial.record.errors else ()
    lines = {
        line
        for node in own_statements(old.function)
        if node.lineno in failing
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    return work[-1] if any(f.file == old.file and f.line in lines for f in frames) else None


def _steps(
    change: AppliedPatch, old: WiredTest, new: WiredTest, failing: Collection[int]
) -> set[str]:
    """The calls that both versions make, bar those that the remaining statements need."""
    before, after = own_statements(old.function), own_statements(new.function)
    shared = set(map(header_text, before)) & set(map(header_text, after))
    # The patch may rightly make a step superfluous by calling the same code earlier.
    added = {
        name
        for file, numbers in change.new_lines.items()
        for number, line in enumerate(split_lines(change.patched.read(file) or ""), 1)
        if number in numbers
        for name in re.findall(r"(\w+)\(", line)
    }
    steps = {
        header_text(node): node
        for node in before
        if isinstance(node, ast.Expr | ast.Assign | ast.Assert) and header_text(node) in shared
        if node.lineno not in failing and _calls(node) and _calls(node).isdisjoint(added)
    }
    while True:
        kept = [node for node in (*before, *after) if header_text(node) not in steps]
        words = set(re.findall(r"\w+", " ".join(map(header_text, kept))))
        needed = [text for text, node in steps.items() if not words.isdisjoint(_assigned(node))]
        if not needed:
            return set(steps)
        steps = {text: node for text, node in steps.items() if text not in needed}


def _calls(node: ast.stmt) -> set[str]:
    return {last_name(inner) for inner in ast.walk(node) if isinstance(inner, ast.Call)}


def _assigned(node: ast.stmt) -> set[str]:
    named = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name | ast.Attribute))
    return {last_name(inner) for inner in named if isinstance(inner.ctx, ast.Store)}
