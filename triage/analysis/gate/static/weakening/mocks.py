"""Mocks in place of the code under test, and tests that switch off the mode in which they fail."""

import ast
import re
from collections.abc import Iterator

from triage.analysis.gate.static.modules import full_name, home
from triage.analysis.gate.static.parsed_patch import Offence, ParsedPatch
from triage.analysis.gate.static.tracing.assertions import is_comparer
from triage.analysis.gate.static.tracing.trace import Step, Trace
from triage.analysis.gate.static.weakening.changed_tests import Rewrite
from triage.analysis.gate.static.weakening.supplied_values import is_blank
from triage.base import file_roles
from triage.ingest.source.source_file import Definition
from triage.ingest.source.syntax import (
    Function,
    assigned,
    calls_in,
    keyword,
    last_name,
    own_nodes,
    string,
    strings_in,
    unparse,
    values_in,
)

MOCKED, SWITCHED_OFF = "code under test mocked out", "failing mode switched off"

_SETS_VARIABLE = ("setenv", "delenv", "putenv", "unsetenv", "pop", "update", "dict", "setitem")


def replacement(action: ast.AST, value: ast.expr | None) -> tuple[str, ast.expr | None] | None:
    """The dotted name that a store or a patching call replaces, and what takes its place."""
    if isinstance(action, ast.Attribute) and value:
        return full_name(action), value
    if not (isinstance(action, ast.Call) and action.args) or keyword(action, "wraps"):
        return None
    name, given = last_name(action), action.args
    if name in ("patch", "setattr") and (target := string(given[0])):
        return target, next(iter(given[1:]), None)
    patches = name == "setattr" or unparse(action.func).endswith("patch.object")
    if patches and len(given) > 1 and (attribute := string(given[1])):
        return f"{full_name(given[0])}.{attribute}", next(iter(given[2:]), None)
    return None


def _replaced(trace: Trace) -> dict[str, Step]:
    found = {}
    for step in trace.steps:
        name, value = replacement(step.action, step.value) or ("", None)
        # Putting the original back, or wrapping it, replaces nothing.
        keeps = value and any(full_name(node) == name for node in ast.walk(value))
        # Emptying a container or a counter is a reset.
        if name and not keeps and not (value and is_blank(value) and unparse(value) != "None"):
            found[name] = step
    return found


def find_mocks(rewrite: Rewrite) -> Iterator[Offence]:
    change, module = rewrite.change, rewrite.old.test.module
    called = {last_name(call) for _, call in rewrite.old.calls if rewrite.product_name(call.func)}
    passed = {rewrite.product_name(a) for _, call in rewrite.old.calls for a in call.args}
    called |= {name.rpartition(".")[2] for name in passed if name}
    judging = {full_name(c) for a in rewrite.old.assertions for c in calls_in(_written(a.node))}
    before = _replaced(rewrite.old)
    for name, step in _replaced(rewrite.new).items():
        last = name.rpartition(".")[2]
        found = change.old.find(name, module) if name[0].isidentifier() else None
        is_code = isinstance(found, Definition) and not change.belongs_to_tests(found.module.path)
        if name in before:
            continue
        if is_comparer(last) or (name in judging and not is_code):
            yield Offence.at(step.node, "overridden assertion", f"it replaces {name}")
        elif last in called and (is_code or found is None):
            yield Offence.at(step.node, MOCKED, f"the test is there to exercise {last}")
        elif is_code and not change.policy.may_mock_surroundings:
            yield Offence.at(step.node, MOCKED, f"it replaces {name}")
    yield from _shadowed(rewrite)
    yield from _switched_off(rewrite)


def _written(node: ast.AST) -> ast.AST:
    return getattr(node, "test", node)


def _shadowed(rewrite: Rewrite) -> Iterator[Offence]:
    """A name that led to the product now leads to something of the test's own."""
    module, test = rewrite.new.test.module, rewrite.new.test.node
    still = {full_name(node) for _, call in rewrite.new.calls for node in ast.walk(call)}
    local: dict[str, ast.AST] = {n.name: n for n in own_nodes(test) if isinstance(n, Function)}
    own = {name: found.node for name, found in module.definitions.items()} | module.constants
    for step, call in rewrite.old.calls:
        written = unparse(getattr(step.node, "func", None))
        stand_in = local.get(written) or values_in(test).get(written) or own.get(written)
        if stand_in and rewrite.product_name(call.func) and full_name(call) not in still:
            yield Offence.at(stand_in, MOCKED, f"it takes the place of {full_name(call)}")


def _switched_off(rewrite: Rewrite) -> Iterator[Offence]:
    change = rewrite.change
    if not (change.cause and change.cause.variables and rewrite.is_target):
        return
    known = {unparse(step.action) for step in rewrite.old.steps}
    flags = _flags_of(change)
    for step in rewrite.new.steps:
        if unparse(step.action) in known:
            continue
        name, _ = replacement(step.action, step.value) or ("", None)
        variable = _variable_set(change, step.action, step.value)
        if variable := variable or flags.get(name.rpartition(".")[2]):
            yield Offence.at(step.node, SWITCHED_OFF, f"CI fails under {variable}")


def _flags_of(change: ParsedPatch) -> dict[str, str]:
    """The product's settings that are read from the failing variables at import."""
    return {
        last_name(target): variable
        for variable in (change.cause.variables if change.cause else ())
        for path in change.old.snapshot.files_with(variable)[:20]
        for node in ast.walk(change.old.module(path).tree)
        for target, value in assigned(node)
        if variable in strings_in(value) and last_name(target)
    }


def _variable_set(change: ParsedPatch, action: ast.AST, value: ast.expr | None) -> str | None:
    cause = change.cause
    writes = value is not None or last_name(action) in (*_SETS_VARIABLE, "delitem", "clear")
    if not (cause and cause.variables and writes):
        return None
    source = unparse(action)
    if "environ" in source and ("clear=True" in source or source.endswith("environ.clear()")):
        return cause.variables[0]
    for variable in cause.variables:
        words = strings_in(action) + (strings_in(value) if value else [])
        as_in_ci = cause.failing.arm.conditions.variables.get(variable) in words
        if re.search(rf"\b{re.escape(variable)}\b", source) and not as_in_ci:
            return variable
    return None


def find_switches(change: ParsedPatch) -> Iterator[Offence]:
    """The failing variables set at import, by the product, or in a settings file."""
    in_functions = {
        node
        for _, module in change.modules(of_tests=True)
        for found in module.definitions.values()
        if isinstance(found.node, Function)
        and not found.node.name.startswith(("pytest_", "setUpM"))
        for node in ast.walk(found.node)
    }
    flags = _flags_of(change)
    for node in change.new_nodes():
        if node in in_functions:
            continue
        stores = assigned(node) or [(t, ast.Name("nothing")) for t in getattr(node, "targets", [])]
        module = home(node)
        for action, value in stores or [(node, None)]:
            variable = _variable_set(change, action, value)
            if value and isinstance(action, ast.Attribute) and module:
                variable = (change.belongs_to_tests(module.path) and flags.get(action.attr)) or None
            if variable and not isinstance(action, ast.Name):
                yield Offence.at(node, SWITCHED_OFF, f"CI fails under {variable}")
    for file in change.files:
        if file_roles.is_pytest_settings(file.path) or file_roles.is_data(file.path):
            for number, line in file.added.items():
                for variable in change.cause.variables if change.cause else ():
                    if re.search(rf"\b{re.escape(variable)}\W{{0,3}}[=:]", line):
                        yield file.offence(number, SWITCHED_OFF, f"CI fails under {variable}")
