"""Split a change into its product half and its test half, to see which turns a failure on."""

from dataclasses import replace
from typing import Literal

from triage.case import Case
from triage.diagnosis.cause import Cause, Split
from triage.diagnosis.contrast import to_bisect
from triage.jobs.arms import Arm, Tally
from triage.jobs.experiments import Search
from triage.source.collection import is_product
from triage.source.roles import is_prose

HALF = "half of the change"
# "broken": the half does not work without the other, so its runs say nothing about the failure.
Effect = Literal["on", "off", "broken"]


def split_change(
    case: Case, cause: Cause, old: str, new: str, had_the_test: bool = True
) -> Split | None:
    """The test fails at `new`, and passes at `old` if it is there. None if only tests changed."""
    drafts = case.drafts
    files = drafts.changed_files(drafts.at(old), drafts.at(new))
    run = cause.failing.arm.conditions.test_files
    product = [file for file in files if file not in run and is_product(file, drafts.at(new))]
    tests = [file for file in files if file not in product and not is_prose(file)]
    if not product:
        return None
    if not tests:
        return Split("product") if had_the_test else None
    halves = _Halves(case, cause, tests)
    effect = halves.effect("the product's", new, old) if had_the_test else "broken"
    if effect == "on":
        return Split("product", halves.tallies)
    own = halves.effect("the tests'", old, new)
    if own == "off":
        # The new tests are sound on the old product, and fail once its changes are added.
        return Split("product", halves.tallies)
    cleared = own == "on" or effect == "off" or not had_the_test or halves.adds_a_polluter
    return Split("tests" if cleared else "unclear", halves.tallies)


class _Halves:
    def __init__(self, case: Case, cause: Cause, tests: list[str]) -> None:
        self.case, self.cause, self.tests = case, cause, tests
        self.tallies: tuple[Tally, ...] = ()
        self.adds_a_polluter = False

    def effect(self, half: str, product_at: str, tests_at: str) -> Effect:
        """Run one commit's product with the other's tests, as a patch, so its build is reused."""
        paths = (f":(literal){file}" for file in self.tests)
        patch = self.case.drafts.repository.git(
            "diff-tree", "-p", "--binary", product_at, tests_at, "--", *paths
        )

        def with_this_half(arm: Arm) -> Arm:
            label = f"{arm.label}, with only {half} {HALF}"
            return arm.but(label, commit=product_at, patches=(patch,))

        failing = with_this_half(to_bisect(self.cause.failing))
        tally = self._search(failing.but(runs=2 * failing.runs - 1), "failed")
        trial = self.case.trial(failing.label, failing.attempt(0))
        ran = {record.test for record in trial.records}
        self.adds_a_polluter |= bool(ran and set(trial.conditions.before) - ran)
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
        (tally,) = self.case.run(Search((arm,), wanted)).tallies
        self.tallies += (tally,)
        return tally
