"""Run a test with its steps removed, to see whether the patch alone satisfies its assertion.

This needs no mutation of the project's code, so it also covers an installed package's state.
"""

import ast
import re
from collections.abc import Collection
from dataclasses import replace

from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.mutation.comparison import MutationComparison
from triage.analysis.gate.mutation.instrumentation import InstrumentedTest
from triage.analysis.gate.mutation.subject_version import SubjectVersion
from triage.analysis.gate.runs import errors_of, passed
from triage.analysis.gate.splices import Splice, apply_splices
from triage.analysis.jobs.trials import Trial
from triage.ingest.source.source_file import split_lines
from triage.ingest.source.syntax import (
    calls_in,
    header_text,
    last_name,
    line_range,
    own_statements,
)


def passes_without_work(change: AppliedPatch, comparison: MutationComparison) -> str | None:
    """Return the last step before the failing assertion, if only the old test needs them."""
    old, new, failing = comparison.old.test, comparison.new.test, comparison.old.failing_lines
    if not (comparison.subject.policy.mutate_steps and old and new and failing):
        return None
    steps = _steps(change, old, new, failing)
    earlier = [n for n in own_statements(old.function) if n.lineno < min(failing)]
    work = [header_text(node) for node in earlier if header_text(node) in steps]
    if not work:
        return None

    def run_without_steps(which: str, side: SubjectVersion, test: InstrumentedTest) -> Trial:
        nodes = [node for node in own_statements(test.function) if header_text(node) in steps]
        text = apply_splices(test.source, [Splice(n, "pass", keeps_node=False) for n in nodes])
        conditions = replace(side, overlay={test.file: text}).with_mutation(None)
        return comparison.run(f"the {which} test, without its steps", conditions)[0]

    if not passed(run_without_steps("new", comparison.new, new).record):
        return None
    trial = run_without_steps("old", comparison.old, old)
    frames = [frame for error in errors_of(trial.record)[:1] for frame in error.frames]
    lines = {
        line
        for node in own_statements(old.function)
        if node.lineno in failing
        for line in line_range(node)
    }
    return work[-1] if any(f.file == old.file and f.line in lines for f in frames) else None


def _steps(
    change: AppliedPatch, old: InstrumentedTest, new: InstrumentedTest, failing: Collection[int]
) -> set[str]:
    """Return the calls that both versions make, bar those that the remaining statements need."""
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
    return {last_name(call) for call in calls_in(node)}


def _assigned(node: ast.stmt) -> set[str]:
    named = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name | ast.Attribute))
    return {last_name(inner) for inner in named if isinstance(inner.ctx, ast.Store)}
