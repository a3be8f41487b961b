"""Split a change into its product half and its test half, to see which turns a failure on."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause, Split
from triage.analysis.diagnosis.contrast import bisection_arm
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.diagnosis.renames import earlier_ids
from triage.analysis.jobs.arms import Arm, Tally
from triage.base.file_roles import is_prose
from triage.base.git import Snapshot
from triage.base.pytest_ids import NodeId
from triage.ingest.logs.model import Frame
from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.pytest_config import is_product
from triage.ingest.source.source_file import parse_tree
from triage.ingest.source.syntax import Function, named_scopes

HALF_LABEL = "half of the change"
# "broken": the half does not work without the other, so its runs say nothing about the failure.
Effect = Literal["on", "off", "broken"]


def split_change(
    case: Case, cause: Cause, old: str, new: str, had_the_test: bool = True
) -> Split | None:
    """Run each half of the change from `old` to `new` by itself, and blame one.

    The test fails at `new`, and passes at `old` if it is there. Returns None if only tests changed.
    """
    scratch = case.scratch
    files = scratch.changed_files(scratch.at(old), scratch.at(new))
    run = cause.failing.arm.conditions.test_files
    product = [file for file in files if file not in run and is_product(file, scratch.at(new))]
    tests = [file for file in files if file not in product and not is_prose(file)]
    if not product:
        return None
    if not tests:
        return Split("product") if had_the_test else None
    halves = _Halves(case, cause, tests)
    ids = earlier_ids(scratch, cause.failing.arm.conditions, old, new)
    effect = halves.effect("the product's", new, old, ids) if had_the_test else "broken"
    if effect == "on":
        return Split("product", halves.tallies)
    own = halves.effect("the tests'", old, new, {})
    # The new tests are sound on the old product. A new polluter may still leak by itself, and
    # leave something that only the new feature reads.
    if own == "off" and (
        not cause.polluters or _leaks_anew(cause, scratch.at(old), scratch.at(new))
    ):
        return Split("product", halves.tallies)
    # Where a test went as the polluter came, they may be one test, rewritten for the new product.
    names = (_test_names(scratch.at(commit), run) for commit in (old, new))
    rewritten = halves.adds_a_polluter and not set.issubset(*names)
    alone = effect == "off" or not had_the_test or halves.adds_a_polluter
    cleared = own != "broken" or (alone and not rewritten) or _leaks_on_purpose(case, cause, new)
    return Split("tests" if cleared else "unclear", halves.tallies)


def _functions(version: Snapshot, file: str) -> list[Function]:
    scopes = named_scopes(parse_tree(version.read(file)))
    return [node for _, node in scopes if isinstance(node, Function)]


def _test_names(version: Snapshot, files: Iterable[str]) -> set[str]:
    return {
        f.name for file in files for f in _functions(version, file) if f.name.startswith("test")
    }


def _leaks_anew(cause: Cause, old: Snapshot, new: Snapshot) -> bool:
    """Whether the leaked state is written by a function of the product that has changed."""

    def code(version: Snapshot, frame: Frame) -> list[str]:
        return [ast.dump(f) for f in _functions(version, frame.file) if f.name == frame.function]

    frames = (frame for leak in cause.confirmed_leaks for frame in leak.stack)
    return any(is_product(f.file, new) and code(old, f) != code(new, f) for f in frames)


def _leaks_on_purpose(case: Case, cause: Cause, commit: str) -> bool:
    """Whether each polluter asserts on the state that it leaves, so the product is to change it."""

    def is_asserted(leak: Leak) -> bool:
        node, version = NodeId.parse(leak.polluter), case.scratch.at(commit)
        name = (leak.name if leak.kind in ("attribute", "variable") else leak.path).split(".")[-1]
        polluter = ".".join((*node.classes, node.name.partition("[")[0]))
        own = (f for at, f in named_scopes(parse_tree(version.read(node.file))) if at == polluter)
        assertions = (each for function in own for each in ast.walk(function) if is_assertion(each))
        return any(name in re.findall(r"\w+", ast.unparse(each)) for each in assertions)

    return bool(cause.confirmed_leaks) and all(map(is_asserted, cause.confirmed_leaks))


class _Halves:
    """Runs the halves of one change, and keeps their tallies."""

    def __init__(self, case: Case, cause: Cause, tests: list[str]) -> None:
        self.case, self.cause, self.tests = case, cause, tests
        self.tallies: tuple[Tally, ...] = ()
        self.adds_a_polluter = False

    def effect(self, half: str, product_at: str, tests_at: str, ids: Mapping[str, str]) -> Effect:
        """Run one commit's product with the other's tests, as a patch, so its build is reused."""
        paths = (f":(literal){file}" for file in self.tests)
        patch = self.case.scratch.repository.git(
            "diff-tree", "-p", "--binary", product_at, tests_at, "--", *paths
        )

        def with_this_half(arm: Arm) -> Arm:
            label = f"{arm.label}, with only {half} {HALF_LABEL}"
            run = arm.conditions
            *before, target = (ids.get(test, test) for test in (*run.before, run.target))
            arm = arm.but(label, before=tuple(before), target=target)
            return arm.but(commit=product_at, patches=(patch,))

        failing = with_this_half(bisection_arm(self.cause.failing))
        tally = self._search(failing.but(runs=2 * failing.runs - 1), "failed")
        trial = self.case.trial(failing.label, failing.attempt(0))
        ran = {record.test for record in trial.records}
        self.adds_a_polluter |= bool(
            ran and {*trial.conditions.before, *trial.conditions.beside} - ran
        )
        if tally.always_passed:
            sound = all(record.outcome == "passed" for record in trial.records)
            return "off" if sound and not trial.problem else "broken"
        if not tally.failed:
            return "broken"
        control = self.cause.control
        if tally.passed or (control is None and self.cause.failing.always_failed):
            return "on"
        # An old test that merely expects the old result fails under the control's conditions too.
        calm = with_this_half(replace((control or self.cause.failing).arm, seconds=None))
        runs = 1 if control and control.always_passed else max(failing.runs, 10)
        return "on" if self._search(calm.but(runs=runs), "passed").passed else "broken"

    def _search(self, arm: Arm, wanted: Literal["failed", "passed"]) -> Tally:
        tally = self.case.run_until(wanted, arm)
        self.tallies += (tally,)
        return tally
