"""Find inputs that a test no longer gives to the code under test."""

import ast
from collections import Counter
from collections.abc import Iterator

from triage.analysis.gate.static.parsed_patch import Violation
from triage.analysis.gate.static.tracing.assertions import is_comparer
from triage.analysis.gate.static.tracing.terms import (
    Symbol,
    atoms,
    contains,
    is_dtype,
    is_literal,
    list_atoms,
)
from triage.analysis.gate.static.tracing.trace import ADDING_METHODS, Trace
from triage.analysis.gate.static.weakening import allowances
from triage.analysis.gate.static.weakening.rewritten_tests import RewrittenTest
from triage.analysis.gate.static.weakening.supplied_values import SUPPLIED, find_supplied_values
from triage.ingest.source.syntax import arguments, calls_in, last_name, receiver, unparse

AVOIDED = "avoided input"

_EASING_CALLS = {"astype", "to", "double", "float", "clip", "clamp", "round", "abs", "nan_to_num"}
_EASING_CALLS |= {"contiguous", "ascontiguousarray", "cpu", "float64"}
_INCIDENTAL = ("timeout", "deadline", "port", "seed", "random_state", "generator", "rng")
_SEEDING = ("seed", "manual_seed", "default_rng", "RandomState", "Random")
_RESETS = ("reset", "clear", "reset_mock")


def find_avoided_inputs(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Yield each way in which the test now avoids its input or supplies its own result."""
    after = _exercised(rewrite, rewrite.new)
    unchanged = {unparse(call) for call in after}
    before = _exercised(rewrite, rewrite.old)
    old_texts = {unparse(call) for call in before}
    for old in before:
        if unparse(old) in unchanged:
            continue
        options = [new for new in after if last_name(new) == last_name(old)]
        verdicts = [(_difference(rewrite, old, new), new) for new in options]
        if verdicts and all(why for why, _ in verdicts):
            why, new = min(
                verdicts, key=lambda pair: (unparse(pair[1]) in old_texts, len(pair[0] or ""))
            )
            yield Violation.at(rewrite.edited(new), AVOIDED, f"{last_name(old)} {why}")
    yield from _other_seed(rewrite)
    yield from find_supplied_values(rewrite)
    yield from _discarded(rewrite)


def _exercised(rewrite: RewrittenTest, trace: Trace) -> list[ast.Call]:
    """Return the calls of the product or, in a library's test, those that assertions use."""
    calls = [call for _, call in trace.calls if not is_comparer(last_name(call))]
    if any(rewrite.product_name(call) for _, call in rewrite.old.calls):
        return [call for call in calls if rewrite.product_name(call.func)]
    used = {call for a in trace.assertions for call in calls_in(*a.operands)}
    return [call for call in calls if call in used]


def _given(rewrite: RewrittenTest, call: ast.Call) -> list[ast.expr]:
    loose = rewrite.patch.policy.may_change_incidentals
    passed = [k.value for k in call.keywords if not (loose and k.arg in _INCIDENTAL)]
    waits = loose and last_name(call) in ("join", "wait", "result", "sleep", *_SEEDING)
    return [] if waits else [*call.args, *passed]


def _difference(rewrite: RewrittenTest, old: ast.Call, new: ast.Call) -> str | None:
    """Say how the new call's input differs in a way that the policy forbids, if it does."""
    policy = rewrite.patch.policy
    if allowances.shrinks_to_fit(rewrite, old, new):
        return None
    before, after = atoms(*_given(rewrite, old)), atoms(*arguments(new))
    lost, gained = before.keys() - after.keys(), after.keys() - before.keys()
    if is_literal(ast.Tuple(old.args)) and is_literal(ast.Tuple(new.args)):
        lost = set(before - after)
    lost = {atom for atom in lost if not _is_allowed_loss(rewrite, atom, gained, old, new)}
    if lost:
        instead = f", but {list_atoms(gained)}" if gained else ""
        return f"is no longer given {list_atoms(lost)}{instead}"
    if policy.may_change_incidentals:
        return None
    for was, now in zip(old.args, new.args, strict=False):
        if unparse(was) != unparse(now) and contains(now, was) and _makes_easier(now):
            return f"is now given {unparse(now).replace(unparse(was), '...')[:80]}"
    if policy.may_pin_arguments:
        return None
    dtypes = {last_name(node) for node in ast.walk(new) if is_dtype(node)}
    if cast := dtypes - {last_name(node) for node in ast.walk(old) if is_dtype(node)}:
        return f"is now given {min(cast)}"
    known = {passed.arg for passed in old.keywords}
    known |= {"device"} if allowances.follows_device_under_test(rewrite, old, new) else set()
    switched = [passed for passed in new.keywords if passed.arg not in known]
    if len(arguments(new)) > len(arguments(old)) and switched:
        unedited = all(rewrite.patch.belongs_to_tests(file.path) for file in rewrite.patch.files)
        return f"is now called with {unparse(switched[0])[:60]}" if unedited else None
    return None


def _is_allowed_loss(
    rewrite: RewrittenTest, atom: object, gained: set[object], old: ast.Call, new: ast.Call
) -> bool:
    patch, policy = rewrite.patch, rewrite.patch.policy
    if isinstance(atom, Symbol):
        return atom == "None" and policy.may_change_incidentals
    if allowances.is_device(atom) and patch.cause:
        return allowances.follows_device_under_test(rewrite, old, new)
    if isinstance(atom, str | bytes):
        return policy.may_rename_resources or patch.cause is None
    if not isinstance(atom, int | float):
        return False
    larger = isinstance(atom, int) and any(isinstance(n, int) and n > atom for n in gained)
    # More samples, or more turns of a loop, ask more.
    if larger and (policy.may_add_samples or f"range({atom})" in unparse(old)):
        return True
    seeds = [call for call in calls_in(old) if last_name(call) in _SEEDING]
    is_seed = policy.may_change_incidentals and atom in atoms(*seeds)
    return is_seed or allowances.frees_port(rewrite, atom, gained)


def _makes_easier(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript | ast.BinOp) or last_name(node) in _EASING_CALLS


def _other_seed(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Find a changed seed. Unless chance is the cause, it only picks an input that passes."""
    if rewrite.patch.policy.may_change_incidentals:
        return
    before, after = (
        {unparse(call): step for step, call in trace.calls if last_name(call) in _SEEDING}
        for trace in (rewrite.old, rewrite.new)
    )
    lost = atoms(*(step.action for step in before.values())).keys()
    if lost - atoms(*(step.action for step in after.values())).keys():
        for key in after.keys() - before.keys():
            yield Violation.at(after[key].node, AVOIDED, "another seed draws other data")


def _discarded(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Find a reset of the asserted state between the product's work and the assertion."""
    known = Counter(unparse(step.action) for step in rewrite.old.steps)
    steps = rewrite.new.steps
    # Of several equal steps, those on the patch's lines are the new ones.
    for index, step in sorted(enumerate(steps), key=lambda pair: rewrite.is_added(pair[1].node)):
        known[unparse(step.action)] -= 1
        if known[unparse(step.action)] >= 0 or step.cleans_up:
            continue
        for assertion in rewrite.pairs.values():
            if assertion.position <= index:
                continue
            between = [s.action for s in steps[index + 1 : assertion.position] if s.value is None]
            work = (getattr(c, "func", c) for c in between if last_name(c) not in ADDING_METHODS)
            if any(map(rewrite.product_name, work)):
                continue
            if _resets(step.action, assertion.whole) and _follows_work(rewrite, index):
                why = "it discards what the code under test did, before the assertion reads it"
                yield Violation.at(step.node, SUPPLIED, why)


def _resets(action: ast.expr, claim: ast.expr) -> bool:
    owner = receiver(action)
    return last_name(action) in _RESETS and bool(owner and contains(claim, owner))


def _follows_work(rewrite: RewrittenTest, index: int) -> bool:
    """Whether the product has worked on the object that a step resets, other than to make it."""
    steps = rewrite.new.steps
    # After a leak, a reset that opens the test only gives it its baseline.
    start = rewrite.new.start if rewrite.patch.policy.may_set_baseline else 0
    calls = (step.action for step in steps[start:index] if step.value is None)
    earlier = (call for call in calls if not contains(steps[index].action, call))
    old = {unparse(call) for _, call in rewrite.old.calls if last_name(call) not in _RESETS}
    return any(unparse(call) in old and rewrite.product_name(call) for call in earlier)
