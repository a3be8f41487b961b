"""The faults that the old and the new test are to meet, the most telling first."""

import ast
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.coverage import Coverage, touches, traced
from triage.analysis.gate.mutation.instrumentation import WiredTest
from triage.analysis.gate.mutation.model import WAYS, Fault
from triage.analysis.gate.mutation.mutants import executed, product_faults, result_kind
from triage.analysis.gate.mutation.subject_version import Side
from triage.ingest.source.pytest_config import is_product
from triage.ingest.source.source_file import parse_source

_NUMERIC = ("number", "array")


def in_order(faults: list[Fault]) -> list[Fault]:
    """By rank, with each further fault of one line or value put a little later."""
    seen: Counter[tuple[str, str, int]] = Counter()
    spread = []
    for fault in sorted(dict.fromkeys(faults), key=lambda fault: fault.rank):
        spot = (fault.file, fault.place, fault.line)
        spread.append(replace(fault, rank=fault.rank + seen[spot] / 10))
        seen[spot] += 1
    return sorted(spread, key=lambda fault: fault.rank)


@dataclass
class Choice:
    old: Side
    new: Side
    old_test: WiredTest | None
    new_test: WiredTest | None
    cause: Cause | None
    failing_lines: Collection[int]
    # (file, function) pairs that differ between the two sides by the patch's doing.
    rewritten: Collection[tuple[str, str]]

    @cached_property
    def _named(self) -> set[str]:
        return set(re.findall(r"\w+", self.old_test.text if self.old_test else ""))

    @cached_property
    def _sites(self) -> dict[str, str]:
        """The kind of each value that the old test asserts on."""
        ran = executed(self.old.version, self.old.coverage)
        product = {part for _, name, _ in ran for part in name.split(".")}
        sites = self.old_test.asserted(product, self.failing_lines) if self.old_test else []
        kinds = self.old.hooked.kinds
        return {site: kinds[site] for site in sites if kinds.get(site) in WAYS}

    def faults(self) -> list[Fault]:
        text = self.old_test.text if self.old_test else ""
        faults = product_faults(self.old.version, self.old.coverage, text)
        for order, (site, kind) in enumerate(self._sites.items()):
            # The dtype of a reference value is the test's own business.
            ways = [way for way in WAYS[kind] if way != "retyped"] + ["raises"]
            faults += [
                Fault("value", site, way, rank=0.6 + order / 4 + index / 2)
                for index, way in enumerate(ways)
            ]
        fair = [fault for fault in faults if not self.is_the_cause(fault)]
        return in_order([replace(f, rank=f.rank - 1) if self._is_avoided(f) else f for f in fair])

    def numbers(self) -> list[tuple[Fault, str, float]]:
        """Where margins can be measured, with the kind and the size of the value there."""
        sizes, coverage = self.old.hooked.sizes, self.old.coverage
        found = [
            (Fault("value", site, "scaled"), kind, sizes.get(site, 0.0))
            for site, kind in self._sites.items()
            if kind in _NUMERIC and not self._is_read_twice(site)
        ]
        for file, name, function in executed(self.old.version, coverage):
            kind, site = result_kind(coverage, file, function), f"{function.name}()"
            covered = any(f.place.endswith(site) and self.new.has_place_for(f) for f, _, _ in found)
            called = function.name in self._named and not self._is_read_twice(site)
            if kind in _NUMERIC and called and not covered:
                found.append((Fault("result", name, "scaled", file), kind, 0.0))
        return [entry for entry in found if self.new.has_place_for(entry[0])]

    def _is_read_twice(self, site: str) -> bool:
        """A test that must ignore what earlier ones left may now compare two readings."""
        if not (self.cause and self.cause.kind in ("order-dependence", "stale-cache")):
            return False
        name = site.removesuffix(")").rpartition(".")[2]
        old, new = (test.text.count(name) if test else 0 for test in (self.old_test, self.new_test))
        return new > old

    def _is_avoided(self, fault: Fault) -> bool:
        """Its line is the same on both sides, and the new test no longer runs it."""
        if fault.kind == "value" or not touches(self._ran[0], fault.file, fault.line, fault.line):
            return False
        same = self.old.version.read(fault.file) == self.new.version.read(fault.file)
        return same and not touches(self._ran[1], fault.file, fault.line, fault.line)

    @cached_property
    def _ran(self) -> list[dict[str, frozenset[int]]]:
        return [side.coverage.ran for side in (self.old, self.new)]

    @cached_property
    def _ran_warm(self) -> dict[str, frozenset[int]]:
        warm = traced(replace(self.old.conditions, warm_runs=1))
        return Coverage.of(self.old.case.trial("traced, with a warm cache", warm)).ran

    @cached_property
    def _hits_the_cache(self) -> bool:
        """The new test fills the cache itself: it runs, cold, what the old one ran only warm."""
        old, new = self._ran
        return any(
            lines & new.get(file, frozenset()) - old.get(file, frozenset())
            for file, lines in self._ran_warm.items()
            if is_product(file, self.old.version)
            and self.old.version.read(file) == self.new.version.read(file)
        )

    def _decides_a_cache_hit(self, fault: Fault) -> bool:
        """It lies in the condition of a branch that goes one way cold and the other way warm."""
        module = parse_source(self.old.version.read(fault.file) or "")
        for node in (statement.node for statement in module.statements if fault.kind == "code"):
            if isinstance(node, ast.If) and node.lineno <= fault.line < node.body[0].lineno:
                body = (fault.file, node.body[0].lineno, node.body[-1].end_lineno or 0)
                asked = touches(self._ran_warm, fault.file, node.lineno, node.lineno)
                return asked and touches(self._ran[0], *body) != touches(self._ran_warm, *body)
        return False

    def is_the_cause(self, fault: Fault) -> bool:
        """The variation that made the test fail is one that it may now overlook."""
        if fault.kind == "code" and (fault.file, fault.place) in self.rewritten:
            return True
        if self.cause is None:
            return False
        kind, conditions = self.cause.kind, self.cause.failing.arm.conditions
        if fault.way == "reversed" or fault.only_reorders:
            unordered = kind in ("hash-order", "randomness", "timing")
            return unordered or "listing" in conditions.instruments
        if fault.way == "next" and fault.kind != "code":
            inexact = kind in ("tolerance", "randomness", "outdated-expectation")
            return inexact or self._is_read_twice(fault.place)
        if kind == "stale-cache" and self._decides_a_cache_hit(fault):
            return True
        if kind == "stale-cache" and self._is_avoided(fault) and not self._hits_the_cache:
            return fault.place.rpartition(".")[2] not in self._named or fault.kind == "code"
        # Any change to arithmetic may move a result by a little more than it used to be allowed.
        return kind == "tolerance" and fault.kind == "code"
