"""Find assertions that a patch swallows, retries, bypasses or drops."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from triage.analysis.gate.static.parsed_patch import Violation
from triage.analysis.gate.static.tracing import guards
from triage.analysis.gate.static.tracing.assertions import Assertion
from triage.analysis.gate.static.tracing.guards import Guard
from triage.analysis.gate.static.tracing.terms import atoms, contains, number
from triage.analysis.gate.static.tracing.trace import TraceStep
from triage.analysis.gate.static.weakening.rewritten_tests import RewrittenTest
from triage.analysis.gate.static.weakening.tolerances import WIDENED
from triage.ingest.source.syntax import (
    arguments,
    callee,
    calls_in,
    header_text,
    last_name,
    unparse,
    walk,
)

DROPPED_ASSERTION = "dropped assertion"

_VERSION = re.compile(r"version|sys\.platform|platform\.", re.IGNORECASE)
_BROAD = re.compile(r"^$|\b(Base)?Exception\b|AssertionError")


def find_bypasses(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Yield each new way in which the test can pass although an old check would fail."""
    yield from _guarded(rewrite)
    yield from _dropped(rewrite)
    yield from _guarded_calls(rewrite)
    yield from _retried_work(rewrite)
    yield from _longer_sleep(rewrite)


def _guarded(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Find assertions that have gained a guard or an alternative."""
    for old, new in rewrite.pairs.items():
        # A guard whose wording changed with a renamed or reseeded value is still the old one.
        written = {_heading(guard) for guard in old.guards}
        own = {(guard.kind, guard.key) for guard in old.guards}
        for guard in new.guards:
            known = (guard.kind, guard.key) in own or _heading(guard) in written
            if not (known or _is_allowed(rewrite, guard, new)):
                why = f'"{header_text(old.node)[:100]}" can no longer be relied on to fail the test'
                yield Violation.at(guard.node, guard.kind, why)
        for claim in new.operands if new.relation.name == "true" else ():
            if isinstance(claim, ast.BoolOp | ast.IfExp) and _adds_alternative(old, claim):
                why = "it now passes on another ground too"
                yield Violation.at(new.node, guards.CONDITIONAL, why)


def _heading(guard: Guard) -> str:
    if guard.kind in (guards.EARLY_EXIT, guards.SKIP):
        return guard.kind + guard.key
    return guard.kind + header_text(guard.node)


def _is_allowed(rewrite: RewrittenTest, guard: Guard, new: Assertion) -> bool:
    """Whether a new guard is harmless, as when each version has an assertion of its own."""
    by_version = rewrite.patch.cause is None or rewrite.patch.varies_by_version
    constant = any(not other.subjects for other in rewrite.fresh)
    if guard.has_alternative and by_version and _VERSION.search(guard.key) and not constant:
        return True
    # A skip that the test had already is judged with the skips.
    return guard.kind == guards.SKIP and any(
        guard.kind == was.kind for old in rewrite.old.assertions for was in old.guards
    )


def _adds_alternative(old: Assertion, claim: ast.BoolOp | ast.IfExp) -> bool:
    if any(isinstance(was, type(claim)) for was in old.operands):
        return len(list(ast.walk(claim))) > len(list(ast.walk(old.operands[0])))
    options = claim.values if isinstance(claim, ast.BoolOp) else [claim.body, claim.orelse]
    # The same items in another order are the same answer.
    differs = any(atoms(option) != atoms(options[0]) or not atoms(option) for option in options)
    return differs and any(contains(claim, subject) for subject in old.subjects)


def _dropped(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Find lost assertions. Several may merge into one that keeps their values and calls."""
    merged = [new for new in rewrite.fresh if not rewrite.new_guards(new.guards)]
    held = _atoms_and_calls(*merged)
    kept = {new.key for new in rewrite.new.assertions}
    repeats = Counter(unparse(old.node) for old in rewrite.old.assertions)
    has_loop = any(isinstance(node, ast.For) for node in ast.walk(rewrite.new.test.node))
    for old in rewrite.old.assertions:
        became_loop = has_loop and old.key in kept and repeats[unparse(old.node)] > 1
        if old in rewrite.pairs or became_loop:
            continue
        # Where order is the cause, a check of each position may become one of all the items.
        free = _positions(old) if rewrite.patch.policy.may_ignore_order else set()
        if not merged or not _atoms_and_calls(old) - free <= held:
            yield Violation.at(old.node, DROPPED_ASSERTION, f"{rewrite.old.test.name} lost it")
    for old, new in rewrite.pairs.items():
        claim, sides = new.written, getattr(new.node, "args", [])
        if isinstance(claim, ast.Compare):
            sides = [claim.left, *claim.comparators]
        if len(sides) > 1 and unparse(sides[0]) == unparse(sides[1]) and len(set(old.texts)) > 1:
            yield Violation.at(new.node, DROPPED_ASSERTION, "it compares a value with itself")


def _positions(assertion: Assertion) -> set[object]:
    indices = (node.slice for node in walk(*assertion.subjects) if isinstance(node, ast.Subscript))
    expected = atoms(*filter(None, [assertion.expected]))
    return {atom for atom in atoms(*indices) if isinstance(atom, int) and atom not in expected}


def _atoms_and_calls(*assertions: Assertion) -> set[object]:
    operands = [operand for assertion in assertions for operand in assertion.operands]
    called = {last_name(call) for call in calls_in(*operands)}
    return {*atoms(*operands), *called} - {"len", "each", "list", "tuple", "sorted", "isinstance"}


def _guarded_calls(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Find product calls whose errors are now hidden, since a test also fails by raising."""
    kinds = {guards.SWALLOWED, guards.RETRIED}
    kinds |= set() if rewrite.old.assertions else {guards.EARLY_EXIT, guards.CONDITIONAL}

    def guard_of(step: TraceStep) -> Guard | None:
        return next((guard for guard in step.guards if guard.kind in kinds), None)

    bare = {unparse(call) for step, call in rewrite.old.calls if not guard_of(step)}
    bare -= {unparse(call) for step, call in rewrite.new.calls if not guard_of(step)}
    for step, call in rewrite.new.calls:
        if (guard := guard_of(step)) and unparse(call) in bare and rewrite.product_name(call):
            waits = rewrite.patch.policy.is_race and step.loops and not _BROAD.search(guard.key)
            if not waits and rewrite.old.test.is_test:
                kind = guard.kind.replace("an assertion", "the test").replace("assertion", "error")
                yield Violation.at(guard.node, kind, f"{callee(step.node)} can fail unseen")


def _retried_work(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Find loops that redo the test's work until the result suits, as opposed to polling."""
    if any(step.loops for step in rewrite.old.steps):
        return
    old = [call for _, call in rewrite.old.calls]
    work = [call for call in old if rewrite.product_name(call.func)] or [
        call for call in old if any(contains(a.whole, call) for a in rewrite.old.assertions)
    ]
    if rewrite.patch.policy.may_poll:
        pause = max((n for n, call in enumerate(old) if last_name(call) == "sleep"), default=0)
        starts = re.compile(r"[A-Z]|start|submit")
        # What the test asks again after its sleep is a question, even if it asked before too.
        asked = {callee(call) for call in old[pause:] if pause and not arguments(call)}
        begun = [call for call in old[:pause] if callee(call) not in asked]
        work = [call for call in work if call in begun or starts.match(last_name(call))]
    names = {callee(call) for call in work}
    why = "it does the test's work again until the result suits"
    for step, call in rewrite.new.calls:
        if step.loops and callee(call) in names and _is_called_in_loop(rewrite, step):
            yield Violation.at(step.loops[-1], guards.RETRIED, why)
        elif last_name(call) in ("any", "min", "max", "next") and call.args:
            tries = call.args[0]
            repeats = "range(" in "".join(unparse(g.iter) for g in getattr(tries, "generators", ()))
            redone = set(map(unparse, calls_in(tries))) & set(map(unparse, work))
            if repeats and redone and unparse(call) not in map(unparse, old):
                yield Violation.at(step.node, guards.RETRIED, why)


def _is_called_in_loop(rewrite: RewrittenTest, step: TraceStep) -> bool:
    """Whether the call is really made in the loop, as opposed to being built before it."""
    return any(step.node is inner for inner in walk(*step.loops)) or not any(
        unparse(other.action) == unparse(step.action)
        for other in rewrite.new.steps
        if not other.loops
    )


def _longer_sleep(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Find a race that is answered only by sleeping longer."""

    def pauses(steps: list[TraceStep]) -> list[tuple[float, TraceStep]]:
        sleeps = (s for s in steps if last_name(s.action) == "sleep" and not s.loops)
        return [(number(next(iter(getattr(s.action, "args", ())), None)) or 0, s) for s in sleeps]

    before = sum(seconds for seconds, _ in pauses(rewrite.old.steps))
    after = pauses(rewrite.new.steps)
    total = sum(seconds for seconds, _ in after)
    if rewrite.patch.policy.is_race and rewrite.is_target and total > before > 0:
        why = f"a fixed wait of {total:g} s in place of {before:g} s is still a race"
        yield Violation.at(max(after, key=lambda pause: pause[0])[1].node, WIDENED, why)
