"""Find values that a test asserts on and now sets, or gives a default to, itself."""

import ast
import builtins
from collections.abc import Iterator
from dataclasses import dataclass

from triage.analysis.gate.static.modules import full_name
from triage.analysis.gate.static.parsed_patch import Violation
from triage.analysis.gate.static.tracing.assertions import Assertion, is_comparer
from triage.analysis.gate.static.tracing.terms import (
    atoms,
    contains,
    dotted,
    is_literal,
    number,
    term,
)
from triage.analysis.gate.static.tracing.trace import ADDING_METHODS, Trace, TraceStep
from triage.analysis.gate.static.weakening.earlier_steps import ran_before
from triage.analysis.gate.static.weakening.rewritten_tests import RewrittenTest
from triage.ingest.source.syntax import arguments, keyword, last_name, receiver, string, unparse

SUPPLIED = "stand-in result"

# The way to some state: an object, then attributes, keys and calls.
AccessPath = tuple[str, ...]

_METHODS = {*ADDING_METHODS, "appendleft", "put", "put_nowait", "set", "fill_", "copy_"}
_METHODS |= {"write", "writelines", "write_text", "write_bytes", "touch", "mkdir", "__setitem__"}
_SETTERS = ("setattr", "setitem", "object")
# They stand for their first argument.
_HANDLES = ("open", "Path", "str", "vars", "fspath")
# They give their last argument where the state is missing.
_WITH_DEFAULT = {"get": 2, "pop": 2, "setdefault": 2, "getenv": 2, "next": 2, "getattr": 3}
_READERS = {*_WITH_DEFAULT, "keys", "values", "items", "is_set", "load", "loads", "Path", "strip"}
_READERS |= {"read", "read_text", "read_bytes", "splitlines", "exists", "is_file", "isfile"}


@dataclass(frozen=True)
class _Write:
    index: int
    target: ast.expr
    value: ast.expr


def find_supplied_values(rewrite: RewrittenTest) -> Iterator[Violation]:
    """Yield each write or default by which the test now satisfies its own assertion."""
    before, after = (list(_writes(rewrite, trace)) for trace in (rewrite.old, rewrite.new))
    steps, known = rewrite.new.steps, {unparse(step.action) for step in rewrite.old.steps}
    for old, new in rewrite.pairs.items():
        supplying = [write for write in after if _supplies(rewrite, rewrite.new, write, new)]
        if len(supplying) > sum(_supplies(rewrite, rewrite.old, write, old) for write in before):
            writers = (steps[write.index] for write in supplying)
            step = min(writers, key=lambda writer: unparse(writer.action) in known)
            why = "the test now sets the value that it asserts on"
            yield Violation.at(step.node, SUPPLIED, why)
        defaults = _defaults(new)
        if len(defaults) > len(_defaults(old)):
            why = f"the value that it asserts on now defaults to {unparse(defaults[0])[:60]}"
            yield Violation.at(new.node, SUPPLIED, why)


def _access_path(node: ast.expr) -> AccessPath:
    match node:
        case ast.Attribute(attr="__dict__"):
            return _access_path(node.value)
        case ast.Attribute():
            return (*_access_path(node.value), node.attr)
        case ast.Subscript(slice=ast.Slice()):
            return _access_path(node.value)
        case ast.Subscript():
            return (*_access_path(node.value), string(node.slice) or unparse(node.slice))
        case ast.Call(args=[inner, *_]) if last_name(node) in _HANDLES:
            return _access_path(inner)
        case ast.Call(func=ast.Attribute(attr="get", value=owner), args=[key, *_]):
            return _access_path(ast.Subscript(owner, key))
        case ast.Call(args=[key, *_]) if last_name(node) == "getenv":
            return _access_path(_variable(key))
        case ast.Call(func=ast.Name(id="getattr"), args=[owner, key, *_]):
            return _access_path(ast.Subscript(owner, key))
        case ast.Call():
            return (*_access_path(node.func), str(list(map(unparse, arguments(node)))))
    return (unparse(node),)


def _variable(name: ast.expr) -> ast.expr:
    return ast.Subscript(dotted("os.environ"), name)


def _reads(rewrite: RewrittenTest, node: ast.AST) -> Iterator[AccessPath]:
    """Yield the state that gives an expression its value. Arguments to the product are input."""
    if isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Name):
        yield _access_path(node)
        while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
            if isinstance(node, ast.Call) and not rewrite.product_name(node.func):
                yield from (p for given in node.args for p in _reads(rewrite, given))
                yield from (_access_path(given) for given in node.args[:1] if string(given))
            node = node.func if isinstance(node, ast.Call) else node.value
    for child in ast.iter_child_nodes(node):
        yield from _reads(rewrite, child)


def _written(rewrite: RewrittenTest, step: TraceStep) -> tuple[ast.expr, ast.expr] | None:
    """Return the target and the value of a step that writes."""
    call = step.action
    if step.value or not isinstance(call, ast.Call):
        return (call, step.value) if step.value else None
    name, given = last_name(call), call.args
    last = given[-1] if len(given) > 1 else None
    value = keyword(call, "new") or keyword(call, "return_value") or last
    if name in ("patch", "setattr") and value and (path := string(given[0]) if given else None):
        return dotted(path), value
    if name == "setenv" and len(given) > 1:
        return _variable(given[0]), given[1]
    if name in _SETTERS and value and len(given) > 1:
        return ast.Subscript(given[0], given[1]), value
    if unparse(call.func).endswith("patch.dict") and given:
        return given[0], _contents(call, given[1:])
    if name == "dump" and len(given) > 1 and not rewrite.product_name(call.func):
        return given[1], given[0]
    if name in _METHODS and isinstance(call.func, ast.Attribute):
        owner = call.func.value
        if name == "setdefault" and len(given) == 2:
            return ast.Subscript(owner, given[0]), given[1]
        if not _may_be_product_method(rewrite, owner, name):
            return owner, _contents(call, given)
    return None


def _contents(call: ast.Call, given: list[ast.expr]) -> ast.expr:
    named = [(ast.Constant(k.arg), k.value) for k in call.keywords if k.arg not in (None, "clear")]
    return term("updated", *given, *(part for pair in named for part in pair))


def _may_be_product_method(rewrite: RewrittenTest, owner: ast.expr, name: str) -> bool:
    patch = rewrite.patch
    if not rewrite.product_name(ast.Attribute(owner, name)):
        return False
    found = patch.old.find(full_name(owner), rewrite.old.test.module)
    if isinstance(found, ast.expr) and is_literal(found):
        return False
    return not all(map(patch.belongs_to_tests, patch.new.defining(name)))


def _writes(rewrite: RewrittenTest, trace: Trace) -> Iterator[_Write]:
    """Yield the writes whose value comes from neither the product nor the target itself."""
    for index, step in enumerate(trace.steps):
        if step.cleans_up or not (written := _written(rewrite, step)):
            continue
        target, value = written
        place = _access_path(target)
        # `self.result = ...` and a list that the test fills are its own variables.
        own = place[0] in ("self", "cls", "updated", "set", "list", "dict") or place[0][0] in "[{"
        if own or rewrite.product_name(value) or ran_before(rewrite, step):
            continue
        if not any(_overlap(place, read) for read in _reads(rewrite, value)):
            yield _Write(index, target, value)


def _overlap(one: AccessPath, other: AccessPath) -> bool:
    return one[: len(other)] == other[: len(one)]


def _supplies(rewrite: RewrittenTest, trace: Trace, write: _Write, assertion: Assertion) -> bool:
    """Whether a write, and not the code under test, gives the assertion its value."""
    if write.index >= assertion.position:
        return False
    place = _access_path(write.target)
    reads = (read for subject in assertion.subjects for read in _reads(rewrite, subject))
    if not any(_overlap(place, read) for read in reads):
        return False
    satisfies = _satisfies(write.value, assertion)
    between = trace.steps[write.index + 1 : assertion.position]
    if not any(_is_work(rewrite, step, write, assertion) for step in between):
        return satisfies is not False or not is_blank(write.value)
    # After a leak it may be the baseline that the product must keep. Mutations decide that.
    may_be_baseline = rewrite.patch.policy.may_set_baseline
    return bool(satisfies) and not is_blank(write.value) and not may_be_baseline


def _is_work(rewrite: RewrittenTest, step: TraceStep, write: _Write, assertion: Assertion) -> bool:
    """Whether the step may run the code under test."""
    call, name = step.action, last_name(step.action)
    if step.cleans_up or _written(rewrite, step) or contains(write.target, call):
        return False
    if hasattr(builtins, unparse(getattr(call, "func", None))) or is_comparer(name):
        return False
    reads = name in _READERS and contains(assertion.whole, call)
    return not reads or _may_be_product_method(rewrite, receiver(call) or call, name)


def is_blank(value: ast.expr) -> bool:
    """Whether a value is empty, zero, False or None, as in a reset."""
    return all(not atom or atom in ("None", "False") for atom in atoms(value)) and (
        is_literal(value) or last_name(value) in ("nothing", "dict", "Counter", "defaultdict")
    )


def _satisfies(value: ast.expr, assertion: Assertion) -> bool | None:
    """Whether the assertion would hold for the value, or None if that cannot be told."""
    relation, expected = assertion.relation.name, assertion.expected
    if relation in ("==", "close") and expected is None:
        return any(contains(value, operand) for operand in assertion.operands) or None
    if relation in ("==", "close", "in") and expected:
        wanted, given = set(atoms(expected)), set(atoms(value))
        if wanted and wanted <= given:
            return True
        if is_literal(value) and relation != "in":
            return unparse(value) == unparse(expected)
    if relation in ("<", "<=") and expected and (bound := number(expected)) is not None:
        is_least, size = assertion.operands[0] is expected, number(value)
        if size is None:
            return (is_least and bound <= 1 and not is_blank(value)) or None
        return relation == "<=" if size == bound else (size > bound) == is_least
    if relation == "true" or (relation == "!=" and expected and is_blank(expected)):
        return not is_blank(value)
    return None


def _choices(node: ast.expr) -> list[ast.expr]:
    """Return the alternatives of which one gives the node its value."""
    parts: list[ast.expr] = []
    name = last_name(node)
    match node:
        case ast.BoolOp(op=ast.Or()):
            parts = node.values
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.Call(func=ast.Name(id="either" | "max" | "min"), args=[_, _, *_]):
            parts = node.args
        case ast.Call() if len(node.args) == _WITH_DEFAULT.get(name):
            return [node, *_choices(node.args[-1])]
        case ast.Call() if name in ("max", "min", "get") and (default := keyword(node, "default")):
            return [node, *_choices(default)]
    return [choice for part in parts for choice in _choices(part)] or [node]


def _defaults(assertion: Assertion) -> list[ast.expr]:
    """Return the fallback values that are enough to pass the assertion without the real value."""
    found = []
    for subject in assertion.subjects:
        choices = _choices(subject)
        others = [unparse(operand) for operand in assertion.operands if operand is not subject]
        if len(choices) > 1 and not all(map(is_literal, choices)):
            found += [
                choice
                for choice in choices
                if (is_literal(choice) or unparse(choice) in others)
                and _satisfies(choice, assertion)
            ]
    return found
