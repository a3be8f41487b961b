"""Add hooks to a test's source, through which the values that it asserts on are mutated."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from triage.analysis.gate.splices import EMPTY_VALUES, Splice, apply_splices, checks_something
from triage.base.git import Snapshot
from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.definitions import definition_of
from triage.ingest.source.source_file import functions_in, split_lines
from triage.ingest.source.syntax import (
    Function,
    assigned,
    dotted_name,
    header_text,
    last_name,
    own_nodes,
    own_statements,
)

# Their values are a delay, an expectation or a stand-in, none of which the product gave.
_NOT_RESULTS = re.compile(r"(time|pytest|mock|unittest)\b|(perf_counter|monotonic|approx)$")
_CATCHES = re.compile(r"raises|suppress|warns|assert", re.IGNORECASE)


def site_name(node: ast.AST) -> str | None:
    """Return the name of a value that can be mutated, or None.

    A call is named by its callee, so that it is recognised with other arguments.
    """
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        plain = hasattr(builtins, name) or is_assertion(node) or _NOT_RESULTS.match(name)
        return None if plain else f"{name}()"
    if isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Load):
        name = ast.unparse(node)
        plain = hasattr(builtins, name) or name in ("self", "cls") or _NOT_RESULTS.match(name)
        return None if plain else name
    return None


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts that give a node its value: no callee, message or function body."""
    if isinstance(node, ast.Call):
        yield from [node.func.value] if isinstance(node.func, ast.Attribute) else []
        yield from node.args
        yield from (keyword.value for keyword in node.keywords if keyword.arg != "msg")
    elif isinstance(node, ast.Assert):
        yield node.test
    elif not isinstance(node, ast.JoinedStr | ast.Lambda | ast.ClassDef | Function | ast.pattern):
        yield from ast.iter_child_nodes(node)


@dataclass(frozen=True)
class InstrumentedTest:
    """A test function's source, with the means to add hooks to it."""

    file: str
    source: str
    function: Function
    # The helpers of its file that it calls.
    helpers: tuple[Function, ...]

    @classmethod
    def of(cls, snapshot: Snapshot, test: str) -> "InstrumentedTest | None":
        """Find a test's definition in a snapshot; None if it has none."""
        definition = definition_of(snapshot, test)
        source = (definition and snapshot.read(definition.file)) or ""
        known = functions_in(source)
        if definition is None or definition.function not in known:
            return None
        function, suite = known[definition.function], definition.function.rpartition(".")[0]
        called = (dotted_name(node) for node in own_nodes(function) if isinstance(node, ast.Call))
        names = dict.fromkeys(re.sub(r"^self\.", f"{suite}.", name) for name in called)
        helpers = [known[name] for name in names if name in known and known[name] is not function]
        checking = [each for each in helpers if any(map(checks_something, own_nodes(each)))]
        return cls(definition.file, source, function, tuple(checking))

    @property
    def text(self) -> str:
        return "\n".join(map(ast.unparse, (self.function, *self.helpers)))

    @property
    def body(self) -> list[str]:
        return list(map(ast.dump, self.function.body))

    @cached_property
    def has_checks(self) -> bool:
        return any(map(checks_something, ast.walk(self.function))) or bool(self.helpers)

    def asserted(self, product: Collection[str], first: Collection[int]) -> list[str]:
        """Return the sites that feed the test's checks, starting with the `first` lines.

        An argument of one of the `product`'s functions is input, and is left out.
        """
        found: list[str] = []
        for function in (self.function, *self.helpers):
            body = own_statements(function)
            checks = [node for node in body if checks_something(node) or not self.has_checks]
            for check in sorted(checks, key=lambda node: node.lineno not in first):
                found += _BackwardSlice(body, product).sites(check, True)
        return list(dict.fromkeys(found))

    def plain_assertions(self) -> dict[int, str]:
        """Return, by line, the assertions whose failure nothing in the test catches."""
        lines = split_lines(self.source)
        return {
            node.lineno: header_text(node)
            for node in _unguarded(self.function.body)
            if not lines[node.lineno - 1][: node.col_offset].strip()
        }

    def instrumented(self, sites: Collection[str], marked: Collection[int]) -> str:
        """Return the file's text with hooks at `sites` and around the `marked` lines."""
        edits = [
            Splice(node, f"with _planted.marked({node.lineno}): ")
            for node in _unguarded(self.function.body)
            if node.lineno in marked
        ]
        for function in (self.function, *self.helpers):
            for statement in function.body:
                edits += _hooks(statement, sites, False)
        return apply_splices(self.source, edits)


def _unguarded(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.Assert | ast.Expr) and checks_something(node):
            yield node
        elif isinstance(node, ast.For | ast.With) and not _CATCHES.search(header_text(node)):
            yield from _unguarded(node.body)


def _hooks(node: ast.AST, sites: Collection[str], checking: bool) -> Iterator[Splice]:
    """Yield a node's hooks. A bare name gets one only in a check, as the test may be filling it."""
    checking = checks_something(node) if isinstance(node, ast.stmt) else checking
    name = site_name(node)
    may_hook = checking or not isinstance(node, ast.Name)
    if name in sites and isinstance(node, ast.expr) and may_hook:
        yield Splice(node, f"_planted.value({name!r}, ", ")")
    for part in _operands(node):
        yield from _hooks(part, sites, checking)


class _BackwardSlice:
    """Follows a check's operands back through the function's assignments."""

    def __init__(self, body: list[ast.stmt], product: Collection[str]) -> None:
        self.product = product
        self.followed: set[str] = set()
        self.assigned: dict[str, list[ast.expr]] = {}
        for target, value in (pair for node in body for pair in assigned(node)):
            for part in target.elts if isinstance(target, ast.Tuple) else [target]:
                self.assigned.setdefault(ast.unparse(part), []).append(value)

    def sites(self, node: ast.AST, in_check: bool) -> list[str]:
        name = site_name(node)
        if isinstance(node, ast.Name):
            return self._named(node.id, name, in_check)
        parts = list(_operands(node))
        is_method_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        if isinstance(node, ast.Attribute) or is_method_call:
            owner = parts[0]
            # A module's or an object's name leads nowhere, unless the test made it.
            if dotted_name(owner) == ast.unparse(owner) and dotted_name(owner) not in self.assigned:
                holds_state = isinstance(node, ast.Call) and isinstance(owner, ast.Attribute)
                parts = parts[:1] * (holds_state and name is not None) + parts[1:]
        takes_input = not in_check or last_name(node) in self.product
        if name and isinstance(node, ast.Call) and takes_input:
            parts = []
        return [*filter(None, [name]), *(s for part in parts for s in self.sites(part, in_check))]

    def _named(self, variable: str, name: str | None, in_check: bool) -> list[str]:
        if variable in self.followed:
            return []
        self.followed.add(variable)
        values = self.assigned.get(variable, ())
        origins = [site for value in values for site in self.sites(value, False)]
        # A literal is an input or an expectation, unless it is there to be filled.
        is_given = any(ast.unparse(value) not in EMPTY_VALUES for value in values)
        return origins or ([name] if name and in_check and not is_given else [])
