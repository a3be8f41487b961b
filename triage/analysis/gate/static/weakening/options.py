"""Patches that only switch off the option, such as `-W error`, under which the test fails."""

import ast
import re
from collections.abc import Iterator

from triage.analysis.gate.static.parsed_patch import Offence, ParsedPatch
from triage.analysis.gate.static.weakening.mocks import SWITCHED_OFF, replacement
from triage.analysis.jobs.options import is_about_warnings, option_name
from triage.base import file_roles
from triage.ingest.source.syntax import assigned, last_name, string, unparse

_FILTERS = ("filterwarnings", "simplefilter", "resetwarnings", "suppress_warnings")
# These record every warning and raise none.
_RECORDERS = ("recwarn", "WarningsRecorder")
_SETTING = re.compile(r"""no:warnings|filterwarnings|\b(?:ignore|default|always|once):""")


def find_options_switched_off(change: ParsedPatch) -> Iterator[Offence]:
    if change.cause is None:
        return
    variables = [name for name in change.cause.variables if name == "PYTHONWARNINGS"]
    for option in (*change.cause.options, *variables):
        why = f"CI fails under {option}"
        if option in variables or is_about_warnings(option):
            yield from _in_settings(change, _SETTING, why)
            yield from (Offence.at(node, SWITCHED_OFF, why) for node in _filters(change))
        else:
            name = re.escape(option_name(option)).replace("_", "[_-]")
            yield from _in_settings(change, re.compile(rf"\b{name}\b"), why)
            stores = _stores(change, name)
            yield from (Offence.at(node, SWITCHED_OFF, why) for node in stores)


def _in_settings(change: ParsedPatch, pattern: re.Pattern[str], why: str) -> Iterator[Offence]:
    for file in change.files:
        if file_roles.is_pytest_settings(file.path):
            lines = (number for number, line in file.added.items() if pattern.search(line))
            yield from (file.offence(number, SWITCHED_OFF, why) for number in lines)


def _filters(change: ParsedPatch) -> Iterator[ast.AST]:
    """New warning filters. `pytest.warns` is none: it asserts that the warning comes."""
    # The product may keep another library's warning from its callers, for the length of a block.
    contained = {
        node
        for _, module in change.modules(of_tests=False)
        for block in ast.walk(module.tree)
        if isinstance(block, ast.With)
        and any(last_name(item.context_expr) == "catch_warnings" for item in block.items)
        for node in ast.walk(block)
    }
    for node in change.new_nodes():
        records = isinstance(node, ast.arg) and node.arg in _RECORDERS
        filters = isinstance(node, ast.Call) and _sets_a_filter(node)
        if (records or filters) and node not in contained:
            yield node
    for node, name in _replaced(change):
        if re.search(r"\b(?:warnings\.(?:warn|warn_explicit|filters)|pythonwarnings)$", name):
            yield node


def _sets_a_filter(call: ast.Call) -> bool:
    """Other than one that raises warnings. A fixture or a mark may be named in a string."""
    words = [string(given) or "" for given in (*call.args, *(k.value for k in call.keywords))]
    named = not {last_name(call), *words}.isdisjoint((*_FILTERS, *_RECORDERS))
    records = last_name(call) == "catch_warnings" and bool(call.keywords)
    return (named or records) and not any(word.startswith("error") for word in words)


def _stores(change: ParsedPatch, name: str) -> Iterator[ast.AST]:
    """Changes by tests to the option's value, or to a setting that a conftest takes from it."""
    reads = re.compile(rf"""(?:get(?:option|value|ini)\(['"]-*|option\.){name}\b""")
    settings = {
        last_name(target)
        for path in change.old.snapshot.paths
        if path.rpartition("/")[2] == "conftest.py"
        for node in ast.walk(change.old.module(path).tree)
        for target, value in assigned(node)
        if isinstance(target, ast.Attribute) and reads.search(unparse(value))
    }
    for node, replaced in _replaced(change):
        if reads.search(replaced) or replaced.rpartition(".")[2] in settings:
            yield node


def _replaced(change: ParsedPatch) -> Iterator[tuple[ast.AST, str]]:
    """The tests' new stores and patching calls, each with the dotted name that it replaces."""
    for node in change.new_nodes(of_tests=True):
        stores: list[tuple[ast.AST, ast.expr | None]] = [*assigned(node)]
        for action, value in stores or [(node, None)]:
            if found := replacement(action, value):
                yield node, found[0]
