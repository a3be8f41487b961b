"""Have a test do for itself what it relied on an earlier test to do."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.jobs.trials import Record
from triage.analysis.repair import scopes
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.editing.draft import (
    CandidateWriter,
    PatchDraft,
    both_writers,
    candidates,
)
from triage.analysis.repair.polluted_pair import Pair
from triage.analysis.repair.set_up import adjustments, moving, side_effects, slicing
from triage.analysis.repair.set_up.copying import Plan, copy_steps, discarding
from triage.analysis.repair.set_up.reading import CLASS_SET_UPS, WrittenTest, steps_before
from triage.analysis.repair.set_up.steps import Step, written_out
from triage.analysis.repair.trial_patches import as_proposed, holds, one_failing_run
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import Function, Import, calls_in, last_name

MOST_SINGLE_GUESSES, MOST_NARROWING_RUNS, MOST_RENEWALS = 2, 10, 4
MOST_SIBLINGS = 6
# More than this is moved to a helper, where it can be.
MOST_COPIED_LINES = 5


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield patches that give the test its set-up, the best first. They are found by running."""
    if cause.prerequisites:
        with suppress(CannotEdit):
            yield from _SetUpSearch(case, cause).patches()


class _SetUpSearch:
    """Finds the fewest steps of the prerequisites that a test needs, and a place for them."""

    def __init__(self, case: Case, cause: Cause) -> None:
        self.case, self.cause = case, cause
        draft = PatchDraft(case.main)
        self.test = WrittenTest.read(draft, case.test)
        self.steps = steps_before(draft, self.test, cause.prerequisites)
        self.earlier_tests = tuple(name for name in cause.prerequisites if "::" in name)
        self.arm = one_failing_run(case, cause)

    def patches(self) -> Iterator[Candidate]:
        test = self.case.test
        calls = (partial(moving.call_inherited, test, name) for name in CLASS_SET_UPS)
        yield from candidates(self.case.main, calls)
        chosen = self._fewest_steps()
        if not chosen:
            return
        state = side_effects.filled_in_passing(chosen, self.test, self.cause.needed_state)
        if state and side_effects.fails_in_same_call(chosen, self.test, self.cause.failing.errors):
            # The product fails for anyone who makes that call first, so the test is right.
            return
        for patch in self._placed(self._plainest_plan(chosen)):
            yield replace(patch, summary=patch.summary + side_effects.warning(state))

    # Which steps

    def _fewest_steps(self) -> list[Step]:
        chosen = self._narrowed(next(filter(self._suffices, self._guesses()), []))
        # A step may only have helped by bringing along those that it reads from.
        brought = [s for s in self._plan(chosen).steps if s in self._effects and s not in chosen]
        brought = [step for step in brought if not isinstance(step.statement, Import)]
        return self._narrowed(brought) if self._suffices(brought) else chosen

    def _plainest_plan(self, chosen: list[Step]) -> Plan:
        """Leave out the arguments, and the discarding of output, that the test does without."""
        plan = self._plan(chosen)
        shorter = replace(plan, steps=tuple(slicing.with_fewer_arguments(plan.steps, chosen)))
        if len(shorter.steps) < len(plan.steps) and self._passes(shorter):
            plan = shorter
        quiet = replace(plan, discards_output=False)
        return quiet if discarding(self.test.function) and self._passes(quiet) else plan

    @cached_property
    def _effects(self) -> list[Step]:
        """The steps that may make the state and can be copied, the likeliest first."""
        effects = slicing.effects_among(self.steps, self.test)
        failure = " ".join(error.message for error in self.cause.failing.errors)
        likely = slicing.by_likelihood(effects, self.test, failure)
        return [step for step in likely if self._written(partial(copy_steps, self._plan([step])))]

    def _guesses(self) -> Iterator[list[Step]]:
        """Yield small choices of steps, then ever larger ones."""
        effects = self._effects
        seen = slicing.recorded(effects, self.cause.needed_state, self.test)
        singles = [[step] for step in effects[:MOST_SINGLE_GUESSES]]
        for chosen in filter(None, [seen, *singles]):
            yield chosen
            alike = [step for step in effects if step not in chosen and _alike(step, chosen[-1])]
            prepared = slicing.with_preparation(self.steps, [*chosen, *alike])
            yield [*chosen, *(step for step in prepared if step not in chosen)]
        yield effects
        # What a file does on import often cannot be repeated in a test.
        yield [step for step in effects if step.function]

    def _narrowed(self, chosen: list[Step]) -> list[Step]:
        """Drop steps while the test passes: the less likely half first, then each by itself."""
        runs, too_few = 0, 0
        while len(chosen) - too_few > 1:
            middle, runs = (too_few + len(chosen)) // 2, runs + 1
            if self._suffices(chosen[:middle]):
                chosen = chosen[:middle]
            else:
                too_few = middle
        for step in chosen[-2::-1][: max(MOST_NARROWING_RUNS - runs, 0)]:
            rest = [other for other in chosen if other is not step]
            chosen = rest if self._suffices(rest) else chosen
        return chosen

    def _plan(self, chosen: Sequence[Step]) -> Plan:
        steps = slicing.sliced(self.steps, chosen)
        return Plan(self.case.test, self.cause.prerequisites, tuple(steps))

    def _suffices(self, chosen: Sequence[Step]) -> bool:
        return bool(chosen) and self._passes(self._plan(chosen))

    def _passes(self, plan: Plan) -> bool:
        candidate = self._written(partial(copy_steps, plan))
        if candidate is None or not holds(self.case, self.cause, candidate):
            return False
        return not (self.arm.conditions.before and self._not_passing(candidate, ()))

    # Where, and in which form

    def _placed(self, plan: Plan) -> Iterator[Candidate]:
        copied = self._written(partial(copy_steps, plan))
        assert copied is not None
        if broken := self._broken_by(copied):
            variants = chain(
                candidates(self.case.main, self._repeatable(plan, broken)),
                islice(candidates(self.case.main, self._with_new_objects(plan)), MOST_RENEWALS),
            )
            yield from (variant for variant in variants if not self._broken_by(variant))
        else:
            yield from self._shared(plan)
            yield copied

    def _shared(self, plan: Plan) -> Iterator[Candidate]:
        """Yield the steps in a set-up if other tests need them too, or in a helper if many."""
        siblings = self._similar_siblings()
        failing = self._not_passing(None, siblings) if siblings else set()
        others = tuple(name for name in siblings if name in failing)
        together = self._written(partial(copy_steps, replace(plan, others=others)))
        if others and together:
            unhelped = self._not_passing(together, siblings)
            others = tuple(name for name in others if name not in unhelped)
            together = self._written(partial(copy_steps, replace(plan, others=others)))
            if others and together and not self._broken_by(together):
                yield together
        own = [step for step in plan.steps if step.function and step.kind != "fixture"]
        if len(written_out(slicing.tidied(own, self.test))) > MOST_COPIED_LINES:
            yield from candidates(self.case.main, [partial(moving.into_helper, plan)])

    def _similar_siblings(self) -> tuple[str, ...]:
        """Return the tests beside it that are most like it, and so may need the same."""
        test, prefix = self.test, self.case.test.partition("[")[0].rpartition("::")[0]
        taken = {name.partition("[")[0] for name in (self.case.test, *self.earlier_tests)}
        words = slicing.words_in(ast.unparse(test.function))
        likeness = {
            f"{prefix}::{node.name}": len(words & slicing.words_in(ast.unparse(node)))
            for node in (test.owner or test.home.tree).body
            if isinstance(node, Function) and node.name.startswith("test")
            if not node.decorator_list and f"{prefix}::{node.name}" not in taken
        }
        similar = sorted(filter(likeness.get, likeness), key=likeness.__getitem__, reverse=True)
        return () if test.is_inherited else tuple(similar[:MOST_SIBLINGS])

    def _repeatable(self, plan: Plan, broken: set[str]) -> Iterator[CandidateWriter]:
        """Yield forms of the set-up that may bear being repeated, or spare the prerequisites."""
        yield partial(moving.into_single_set_up, plan)
        pollutes = bool(broken - {self.case.test})
        for chosen in adjustments.choices(self.cause.needed_state, pollutes):
            if chosen:
                yield partial(copy_steps, replace(plan, adjustments=chosen))

    def _with_new_objects(self, plan: Plan) -> Iterator[CandidateWriter]:
        """Yield the set-up together with each way to stop the tests from sharing an object."""
        for earlier in self.earlier_tests[-1:]:
            for renew in scopes.changes(Pair(self.case.test, earlier)):
                yield partial(both_writers, partial(copy_steps, plan), renew)

    # Runs

    def _written(self, write: CandidateWriter) -> Candidate | None:
        return next(candidates(self.case.main, [write]), None)

    def _broken_by(self, candidate: Candidate) -> set[str]:
        """Return the tests that fail when the test and its prerequisites take turns."""
        turn = (self.case.test, *self.earlier_tests)

        def failures(patch: Candidate | None) -> set[tuple[int, str]]:
            passed = [record.outcome == "passed" for record in self._records(patch, turn * 2)]
            order = enumerate((*turn, *turn, self.case.test))
            return {(index, test) for index, test in order if passed[index : index + 1] != [True]}

        broken, own = failures(candidate), {(0, turn[0]), (len(turn), turn[0])}
        if broken - own:
            # A prerequisite may fail by itself, or on its own second run.
            broken -= failures(None) - own
        return {test for _, test in broken}

    def _not_passing(self, candidate: Candidate | None, before: tuple[str, ...]) -> set[str]:
        records = self._records(candidate, before)
        missing = {self.case.test, *before} - {record.test for record in records}
        return missing | {record.test for record in records if record.outcome != "passed"}

    def _records(self, candidate: Candidate | None, before: tuple[str, ...]) -> tuple[Record, ...]:
        arm = as_proposed(self.case, self.arm, candidate) if candidate else self.arm
        label = f"{arm.label if candidate else 'unpatched'}, in another order"
        return self.case.trial(label, replace(arm.conditions, before=before)).records


def _alike(step: Step, other: Step) -> bool:
    """Whether two steps of one function call the same things, as in making several records."""
    one, another = ([*map(last_name, calls_in(each.statement))][:1] for each in (step, other))
    return step.function is other.function and bool(one) and one == another
