"""Faults in product code that gives the asserted value before the test starts.

That code runs on import or in a prerequisite. A test that now supplies the value misses them.
"""

import ast
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.coverage import Coverage, touches, traced
from triage.analysis.gate.mutation.comparison import Miss, MutationComparison
from triage.analysis.gate.mutation.model import Fault
from triage.analysis.gate.mutation.mutants import executed, import_faults, product_faults
from triage.analysis.gate.mutation.selection import Choice, in_order
from triage.analysis.gate.splices import checks_something
from triage.analysis.gate.static.tracing.assertions import Relation, relations_of, relations_of_call
from triage.analysis.gate.static.tracing.terms import is_literal
from triage.analysis.jobs.trials import Record
from triage.ingest.source.source_file import parse_tree
from triage.ingest.source.syntax import own_statements, values_in

MOST_FAULTS, LEAST_FAULTS, MOST_SECONDS = 24, 6, 10
_VARYING = re.compile(r"0x\w+|/\S+")


def supplied_value(change: AppliedPatch, duel: MutationComparison, choice: Choice) -> Miss | None:
    prerequisites = duel.cause.prerequisites if duel.cause else ()
    # With its prerequisite before it, the new test may never need the value that it supplies.
    alone = duel.under_fire if prerequisites and duel.under_fire else duel.new
    return _Origins(change, prerequisites, replace(duel, new=alone, caught=[]), choice).first_miss()


def _words(*nodes: ast.AST) -> Counter[str]:
    """The names and the constants in some code, bar blank ones."""
    found: Counter[str] = Counter()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.Name) or (isinstance(node, ast.Constant) and node.value):
            found[ast.unparse(node)] += 1
        elif isinstance(node, ast.keyword) and node.arg == "autouse":
            found["True"] -= 1
    return found


def _relations(check: ast.stmt) -> list[Relation]:
    if isinstance(check, ast.Assert):
        return list(relations_of(check.test))
    call = getattr(check, "value", None)
    return list(relations_of_call(call)) if isinstance(call, ast.Call) else []


def _error(record: Record | None) -> list[tuple[str | None, str]]:
    errors = record.errors[:1] if record else ()
    return [(error.exception, _VARYING.sub("", error.message)) for error in errors]


@dataclass
class _Origins:
    change: AppliedPatch
    prerequisites: tuple[str, ...]
    duel: MutationComparison
    choice: Choice

    @cached_property
    def _repeated(self) -> set[str]:
        """The expected values that the patch writes into test code once more."""
        test, change = self.choice.old_test, self.change
        if test is None:
            return set()
        checks = [n for f in (test.function, *test.helpers) for n in own_statements(f)]
        checks = list(filter(checks_something, checks))
        failed = [node for node in checks if node.lineno in self.choice.failing_lines]
        named = values_in(parse_tree(test.source)) | values_in(test.function)
        expected: Counter[str] = Counter()
        for relation in (each for check in failed or checks for each in _relations(check)):
            expected["True"] += relation.name == "true"
            for operand in relation.operands:
                if is_literal(value := named.get(ast.unparse(operand), operand)):
                    expected += _words(operand, value)
        files = [file for file in change.new_lines if not change.is_product(file)]
        old, new = (
            _words(*(parse_tree(side.read(file)) for file in files))
            for side in (change.main, change.patched)
        )
        return set(+expected) & set(new - old)

    def _calls_no_product(self) -> bool:
        sides = (self.duel.old, self.duel.new)
        old, new = (
            {
                (file, name)
                for file, name, _ in executed(s.version, Coverage(ran=s.coverage.imported))
            }
            for s in sides
        )
        return new <= old and not executed(self.duel.new.version, self.duel.new.coverage)

    def _of_prerequisites(self) -> list[Fault]:
        old = self.duel.old
        order = old.conditions.before
        runs = [
            traced(replace(old.conditions, before=order[:index], target=test))
            for index, test in enumerate(order)
            if test in self.prerequisites
        ]
        trials = self.duel.run("a prerequisite, traced", runs)
        lines = [Coverage.of(trial) for trial in trials]
        return [
            f for each in lines for f in product_faults(old.version, replace(each, imported={}), "")
        ]

    def _chosen(self, faults: list[Fault]) -> list[Fault]:
        """Those on the expected value come first, then those in code that the new test runs."""
        old, new = self.duel.old.coverage, self.duel.new.coverage

        def distance(fault: Fault) -> tuple[bool, bool]:
            place = (fault.file, fault.line, fault.line)
            shared = touches(new.ran, *place) or touches(new.imported, *place)
            return fault.old not in self._repeated, not shared

        fair = [
            fault
            for fault in in_order(faults)
            if not touches(old.ran, fault.file, fault.line, fault.line)
            and not self.choice.is_the_cause(fault)
        ]
        placed = filter(self.duel.new.has_place_for, sorted(fair, key=distance)[: 2 * MOST_FAULTS])
        return list(placed)[:MOST_FAULTS]

    def first_miss(self) -> Miss | None:
        duel, test = self.duel, self.choice.old_test
        if not (self._repeated or (self.prerequisites and self._calls_no_product())):
            return None
        earlier = self._of_prerequisites()
        on_import = import_faults(duel.old.version, duel.old.coverage, test.text if test else "")
        started, missed = duel.run.seconds, None
        for count, fault in enumerate(self._chosen(earlier + on_import * bool(self._repeated))):
            late = duel.run.seconds - started > MOST_SECONDS
            if late and count >= LEAST_FAULTS and not duel.is_cheap:
                break
            if miss := duel.first_miss([fault]):
                if self._repeated and self._changes_the_value(fault):
                    return miss
                missed = missed or miss
        # A fault may also just stop the prerequisite, in code that the new test has no need of.
        return None if set(duel.caught) & set(earlier) else missed

    def _changes_the_value(self, fault: Fault) -> bool:
        """With it the old test fails, and not as it does without its prerequisites."""
        if not self.prerequisites:
            return True
        old = self.duel.old
        both = [old.meeting(fault), replace(old.meeting(None), before=())]
        faulty, alone = self.duel.run("the old test, with a planted fault and alone", both)
        return _error(faulty.record) != _error(alone.record)
