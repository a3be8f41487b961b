"""Recognise set-up that is new to a test's body, but that ran before the old test too."""

import ast
from collections.abc import Iterator

from triage.analysis.gate.static.tracing.trace import TraceStep
from triage.analysis.gate.static.weakening.rewritten_tests import RewrittenTest
from triage.ingest.source.syntax import last_name, own_nodes, unparse

# What these change is undone when their block or their test ends.
_TEMPORARY = ("patch", "object", "dict", "setattr", "setitem", "setenv")


def ran_before(rewrite: RewrittenTest, step: TraceStep) -> bool:
    """Whether a prerequisite of the failing test, or the import of this one, took the same step."""
    alike = (node for node in run_on_import(rewrite) if type(node) is type(step.node))
    if any(unparse(step.node) == unparse(node) for node in alike):
        return True
    wanted = (unparse(step.action), unparse(step.value))
    return any(wanted == (unparse(s.action), unparse(s.value)) for s in _of_prerequisites(rewrite))


def run_on_import(rewrite: RewrittenTest) -> Iterator[ast.AST]:
    """Yield the code of the old test's module and classes that lies outside any function."""
    module = rewrite.old.test.module
    for scope in (module.tree, *(owner.node for owner in rewrite.old.hierarchy)):
        yield from own_nodes(scope)


def _of_prerequisites(rewrite: RewrittenTest) -> Iterator[TraceStep]:
    """Yield the prerequisites' steps whose effect outlasts them."""
    for trace in rewrite.prerequisites:
        calls = {unparse(call) for _, call in trace.calls}
        for step in trace.steps:
            temporary = step.value is None and last_name(step.action) in _TEMPORARY
            if not temporary or f"{unparse(step.action)}.start()" in calls:
                yield step
