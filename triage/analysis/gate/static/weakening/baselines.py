"""Tell a benchmark's baseline that is reset from a margin that is widened."""

import ast
from collections.abc import Iterator

from triage.analysis.gate.static.parsed_patch import Violation
from triage.analysis.gate.static.tracing.assertions import Assertion
from triage.analysis.gate.static.tracing.terms import number, numbers_of
from triage.analysis.gate.static.weakening.expectations import CHANGED
from triage.analysis.gate.static.weakening.rewritten_tests import RewrittenTest
from triage.ingest.logs.exceptions.numbers import numbers_in

# A smaller number in a limit may as well be its factor.
_LEAST_BASELINE = 10
# How far from the result a baseline may be set, where only one side of it is checked.
_MOST_DISTANCE = 0.01


def new_baseline(old: Assertion, new: Assertion) -> float | None:
    """Return the new baseline, if it is all that differs and the same margin is taken around it."""
    before, after = numbers_of(old.whole), numbers_of(new.whole)
    lost, gained = before - after, after - before
    if len(lost) != 1 or len(gained) != 1 or _shape(old.whole) != _shape(new.whole):
        return None
    (was,), (now,) = lost, gained
    if old.relation.name == "close":
        return now if (number(old.expected), number(new.expected)) == (was, now) else None
    limit = number(old.expected) if isinstance(old.expected, ast.BinOp) else None
    is_bound = old.relation.name in ("<", "<=") and was >= _LEAST_BASELINE
    return now if is_bound and limit and was / 2 < limit < was * 2 else None


def _shape(term: ast.AST) -> list[type[ast.AST]]:
    return [type(node) for node in ast.walk(term)]


def find_moved_baselines(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Yield each one-sided limit whose new baseline is not the result that was measured."""
    patch = rewrite.patch
    for old, new in rewrite.pairs.items():
        if old.relation.name == "close" or (baseline := new_baseline(old, new)) is None:
            continue
        # Between two limits, a test passes only with a baseline near its result.
        two_sided = sum(other.node is new.node for other in rewrite.new.assertions) > 1
        numbers = numbers_in(patch.failure_message)
        seen = (numbers.actual, numbers.expected) if rewrite.failed_at(old) else ()
        results = [value for value in seen if value and value != number(old.expected)]
        measured = any(abs(baseline / result - 1) <= _MOST_DISTANCE for result in results)
        if not (patch.may_refresh and (two_sided or measured)):
            why = f"nothing shows {baseline:.15g} to be the right baseline"
            yield Violation.at(rewrite.edited(new.whole), CHANGED, why)
