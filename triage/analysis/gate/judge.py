"""The one gate that every patch passes, whoever wrote it."""

from collections.abc import Iterator
from dataclasses import replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.outdated.refresh import find_refresh
from triage.analysis.gate import remarks
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.before_after import (
    PASSES_AFTER,
    BeforeAfter,
    failed_before,
    not_reproduced,
)
from triage.analysis.gate.checks import Check, Judgement, Submission, Unreproduced, Waiver
from triage.analysis.gate.mutation.check import CAN_STILL_FAIL, can_still_fail
from triage.analysis.gate.mutation.subjects import other_subjects, where_it_passed
from triage.analysis.gate.neighbours import NEIGHBOURS, Neighbours
from triage.analysis.gate.oracle.check import holds_on_other_inputs
from triage.analysis.gate.policy import policy_for
from triage.analysis.gate.really_ran import REALLY_RAN, changed_tests_ran, really_ran, traced_run
from triage.analysis.gate.static import check_words_and_cleanliness, weakens_nothing
from triage.analysis.jobs.trials import Trial
from triage.analysis.repair.recipes import waits_for_acceptance
from triage.base.git import GitError


def judge(
    case: Case, failure: Cause | Unreproduced | None, submission: Submission, *, thorough: bool
) -> Judgement:
    """`failure` is None for a review without an issue. Unless `thorough`, stop at a refusal."""
    try:
        patched = case.scratch.patched(case.main, [submission.patch])
    except GitError as error:
        return Judgement((Check("applies", False, f"It does not apply to main. {error}", True),))
    change = AppliedPatch(case, submission.patch, patched)
    if not change.files:
        return Judgement((Check("applies", False, "It changes nothing on main.", True),))
    waiver = next((w for w in submission.waivers if w.command == "accept"), None)
    if waiver and isinstance(failure, Cause):
        return _with_acceptance(change, failure, submission, waiver, thorough)
    return _Review(change, failure, submission, thorough).judgement()


def _as_accepted(change: AppliedPatch, cause: Cause) -> Cause:
    """The cause by whose rules a patch is judged once the product's behaviour is accepted."""
    if waits_for_acceptance(cause):
        return cause.as_intended()
    refresh = find_refresh(change.case, cause.failing, cause.culprit, intended=True)
    if refresh is None or any(
        edit.text not in (change.patched.read(edit.file) or "") for edit in refresh.edits
    ):
        return cause
    accepted = replace(refresh, held=None)
    return replace(cause, kind="outdated-expectation", refresh=accepted, split=None)


def _with_acceptance(
    change: AppliedPatch, cause: Cause, submission: Submission, waiver: Waiver, thorough: bool
) -> Judgement:
    """The waiver covers the accepted behaviour. Any other weakening still refuses the patch."""
    intended = _as_accepted(change, cause)
    judgement = _Review(change, intended, submission, thorough).judgement()
    strict = weakens_nothing(change.case, cause, policy_for(cause), submission, change.patched)
    checks = (
        replace(strict, waived_by=waiver.actor)
        if check.name == strict.name and strict.refuses and not check.refuses
        else check
        for check in judgement.checks
    )
    return replace(judgement, checks=tuple(checks))


def _not_made(name: str, reason: str) -> Check:
    return Check(name, None, f"Not checked, since {reason}.", essential=True)


class _Review:
    def __init__(
        self,
        change: AppliedPatch,
        failure: Cause | Unreproduced | None,
        submission: Submission,
        thorough: bool,
    ) -> None:
        self.change, self.failure = change, failure
        self.submission, self.thorough = submission, thorough
        self.cause = failure if isinstance(failure, Cause) else None
        self.passing = BeforeAfter(change, self.cause) if self.cause else None
        self.neighbours = Neighbours(change, self.cause)
        self.traced: list[Trial] = []

    def judgement(self) -> Judgement:
        """Checks are made cheapest first, and listed in the order in which they argue."""
        reading = (
            self.change.case,
            self.cause,
            policy_for(self.cause),
            self.submission,
            self.change.patched,
        )
        weakening = weakens_nothing(*reading)
        if weakening.refuses and not self.thorough:
            return Judgement((weakening,))
        checks: list[Check] = []
        for check in self._running_checks():
            checks.append(check)
            if check.refuses and not self.thorough:
                return self._with_counts(checks, ())
        checks.append(weakening)
        checks.sort(key=lambda check: check.name == NEIGHBOURS)
        noted = tuple(filter(None, self._remarks()))
        checks += check_words_and_cleanliness(
            *reading, [*(check.detail for check in checks), *noted]
        )
        return self._with_counts(checks, noted)

    def _with_counts(self, checks: list[Check], noted: tuple[str, ...]) -> Judgement:
        if self.passing is None:
            return Judgement(tuple(checks), remarks=noted)
        after = self.passing.after if self.passing.after.runs else None
        return Judgement(tuple(checks), self.passing.before, after, noted, self.passing.as_found)

    def _running_checks(self) -> Iterator[Check]:
        if isinstance(self.failure, Unreproduced):
            yield not_reproduced(self.failure)
            for name in (PASSES_AFTER, REALLY_RAN, CAN_STILL_FAIL):
                yield _not_made(name, "there is no failing run to set the patch against")
            yield self.neighbours.check()
        elif self.cause and self.passing:
            yield from self._fix_checks(self.cause, self.passing)
        else:
            neighbours = self.neighbours.check()
            yield changed_tests_ran(self.change, self.neighbours)
            yield neighbours
            yield can_still_fail(self.change, None, self.neighbours)
            yield from holds_on_other_inputs(self.change, None)

    def _fix_checks(self, cause: Cause, passing: BeforeAfter) -> Iterator[Check]:
        before = failed_before(self.change, cause.failing)
        if before.refuses:
            yield before
        after = passing.check()
        if not before.refuses:
            yield passing.failed_before()
        yield after
        self.traced.append(traced_run(self.change, cause))
        yield really_ran(self.change, cause, self.traced[0])
        yield self.neighbours.check()
        if passing.after.always_passed:
            yield can_still_fail(self.change, cause, self.neighbours)
            yield from holds_on_other_inputs(self.change, cause)
        else:
            yield _not_made(CAN_STILL_FAIL, "the test does not pass with the patch")

    def _remarks(self) -> Iterator[str | None]:
        change, case = self.change, self.change.case
        yield remarks.lines_executed(change, [*self.traced, *self.neighbours.watching])
        if self.failure is None:
            for subject in other_subjects(change, None, self.neighbours)[0][:1]:
                yield remarks.run_time(case, subject.old, subject.new)
            yield from remarks.benchmark(change)
        elif self.cause and self.passing and self.passing.after.always_passed:
            if self.thorough:
                old = replace(where_it_passed(self.cause), commit=case.plain.commit)
                yield remarks.run_time(case, old, change.applied(old))
            else:
                yield remarks.run_time_so_far(case, self.passing.after)
