"""Experiments on garbage collection: forced at some point of the test, or turned off."""

import ast
from collections.abc import Iterator

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.clues import clues
from triage.analysis.diagnosis.timing.failed_statement import failed_statement
from triage.analysis.diagnosis.timing.settings import Pair, Setting
from triage.analysis.jobs.trials import Conditions
from triage.ingest.source.syntax import walk

MOST_VARIABLES = 3
# Code with none of these can hardly tell when garbage is collected.
_SIGNS = ("weakref", "__del__", "import gc", "ResourceWarning", "tracemalloc")
_OFF = Setting("with garbage collection off", "collector")
_OFTEN = Setting("with garbage collected before each of its lines", "collector", {"often": True})


def _variables(case: Case) -> list[str]:
    """Return the variables on which the failed statement depends, as they are assigned."""
    failed = failed_statement(case)
    names = (node for node in walk(*failed.sources) if isinstance(node, ast.Name)) if failed else ()
    stored = sorted((n.lineno, n.id) for n in names if isinstance(n.ctx, ast.Store))
    return list(dict.fromkeys(name for _, name in stored))[:MOST_VARIABLES]


def may_matter(case: Case) -> bool:
    """Whether the failure or the project shows any way to notice a collection."""
    return "collection" in clues(case) or any(map(case.main.files_with, _SIGNS))


def pairs(case: Case, conditions: Conditions) -> Iterator[Pair]:
    if not may_matter(case):
        return
    for name in _variables(case):
        label = f"when garbage is first collected after `{name}` is set"
        yield Pair(Setting(label, "collector", {"after": name}), _OFF)
    yield Pair(_OFF, _OFTEN, harsh=False)
    yield Pair(_OFTEN, _OFF, harsh=False)
