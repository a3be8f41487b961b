"""Set one test's old and new version against planted faults."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from triage.analysis.gate.applied_patch import AppliedPatch, failing_sites
from triage.analysis.gate.mutation.changed_code import (
    alters_test,
    changed_functions,
    only_adds,
    tested_files,
)
from triage.analysis.gate.mutation.comparison import Miss, MutationComparison, Runs
from triage.analysis.gate.mutation.instrumentation import WiredTest
from triage.analysis.gate.mutation.margins import beyond_rounding, widened
from triage.analysis.gate.mutation.model import Fault
from triage.analysis.gate.mutation.mutants import product_faults
from triage.analysis.gate.mutation.removed_steps import passes_without_work
from triage.analysis.gate.mutation.selection import Choice, in_order
from triage.analysis.gate.mutation.subject_version import Side
from triage.analysis.gate.mutation.subjects import Subject
from triage.analysis.gate.mutation.supplied_values import supplied_value
from triage.analysis.gate.phrases import clipped, describe_outcome, function_name
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import Bisect
from triage.analysis.jobs.trials import Conditions
from triage.base.text import count
from triage.ingest.source.syntax import header_text, own_statements


@dataclass(frozen=True)
class Effort:
    """At least and at most so many faults, and between the two as many as the seconds allow."""

    least: int
    most: int
    seconds: float


FULL = Effort(least=4, most=120, seconds=20)
# For a neighbour that only gained statements, as a polluter does with its clean-up.
LIGHT = Effort(least=2, most=8, seconds=1)
# A cheap test meets at least so many faults, however busy the machine is.
LEAST_IF_CHEAP = 40
# So many faults are tried before a test is said to catch none.
PERSISTENCE = 16
MOST_MARGINS, MARGIN_RUNS = 4, 12


@dataclass(frozen=True)
class Finding:
    passed: bool | None
    detail: str


@dataclass
class Guard:
    change: AppliedPatch
    subject: Subject
    run: Runs
    failing_lines: set[int] = field(default_factory=set)
    # The old and the new test, where their definitions can be found.
    tests: list[WiredTest | None] = field(default_factory=list)

    @property
    def name(self) -> str:
        return function_name(self.subject.test)

    def finding(self) -> Finding:
        return self._unaltered() or self._compared()

    def _surveyed(self, *sides: Side) -> list[Side]:
        trials = self.run("traced, without a fault", [side.survey() for side in sides])
        return [replace(side, clean=trial) for side, trial in zip(sides, trials, strict=True)]

    def _unaltered(self) -> Finding | None:
        """If the test is what it was, one caught fault shows that nothing around it mutes it."""
        change, cause = self.change, self.subject.cause
        failing = cause and cause.failing.first("failed")
        test = WiredTest.of(change.patched, self.subject.test)
        old = WiredTest.of(change.main, self.subject.test)
        if test and old and test.body != old.body:
            return None
        (side,) = self._surveyed(Side(change.case, change.applied(failing or self.subject.new)))
        if not side.passes or alters_test(change, side.coverage):
            return None
        faults = in_order(product_faults(side.version, side.coverage, test.text if test else ""))
        # Wrong results are the likeliest to get as far as an assertion.
        faults.sort(key=lambda fault: fault.kind != "result")
        duel = MutationComparison(
            self.run, side, side, cause, asserts=test is not None and test.has_checks
        )
        for start in range(0, min(len(faults), LIGHT.most), 2):
            batch = faults[start : start + 2]
            for fault, (reaction, _) in zip(batch, duel.new_meets(batch), strict=True):
                if reaction.by_assertion if duel.asserts else reaction.failed:
                    return Finding(True, f"{self.name} is unchanged, and fails when {fault}.")
        if not faults and not (test and test.asserted((), ())):
            return Finding(True, f"{self.name} is unchanged, and has no place for a fault.")
        return None

    def _wired(self, old: Conditions, new: Conditions) -> tuple[Side, Side]:
        case = self.change.case
        sides = Side(case, old), Side(case, new)
        self.tests = [WiredTest.of(side.version, self.subject.test) for side in sides]
        was, now = self.tests
        if was is None or now is None:
            return sides
        failing = self._failing_statements(was)
        self.failing_lines = {
            n.lineno for n in own_statements(was.function) if header_text(n) in failing
        }
        shared = set(was.plain_assertions().values()) & set(now.plain_assertions().values())
        marked = shared - failing if self.failing_lines else set()
        sites = was.asserted((), ())

        def wire(side: Side, test: WiredTest) -> Side:
            lines = [line for line, text in test.plain_assertions().items() if text in marked]
            return replace(side, wiring={test.file: test.wired(sites, lines)})

        return wire(sides[0], was), wire(sides[1], now)

    def _failing_statements(self, test: WiredTest) -> set[str]:
        cause, on_main = self.subject.cause, WiredTest.of(self.change.main, self.subject.test)
        if cause is None or on_main is None:
            return set()
        lines = {s.first_line for s in failing_sites(self.change, cause) if s.file == test.file}
        return {
            header_text(node) for node in own_statements(on_main.function) if node.lineno in lines
        }

    def _old_grounds(self, subject: Subject) -> Iterator[Conditions]:
        """Best is the old test on the patched product, so that nothing else differs."""
        change = self.change
        if tested := tested_files(change):
            patches = (change.part(tested),)
            yield replace(subject.old, commit=change.case.plain.commit, patches=patches)
        yield subject.old
        if subject.cause is None:
            turn = change.case.run(Bisect(Arm("the old test", subject.old)))
            yield from [replace(subject.old, commit=turn.parent)] if turn.parent else []

    def _sides(self, subject: Subject) -> tuple[Side, Side]:
        """Where the old test passes nowhere, it is taken as it fails on main."""
        for ground in self._old_grounds(subject):
            old, new = self._surveyed(*self._wired(ground, subject.new))
            if not new.passes:
                old, new = self._undisturbed(old, new)
            if old.passes or not new.passes:
                return old, new
        on_main = replace(subject.old, commit=self.change.case.plain.commit)
        old, new = self._surveyed(*self._wired(on_main, subject.new))
        return (old, new) if new.passes else self._undisturbed(old, new)

    def _undisturbed(self, old: Side, new: Side) -> tuple[Side, Side]:
        """Some tests cannot bear the hooks, and some cannot bear being traced."""
        bare = self._surveyed(replace(old, wiring={}), replace(new, wiring={}))
        if bare[1].passes:
            return bare[0], bare[1]
        trials = self.run("without a fault", [side.survey(trace=False) for side in (old, new)])
        return replace(old, clean=trials[0]), replace(new, clean=trials[1])

    def _compared(self) -> Finding:
        subject = self.subject
        old, new = self._sides(subject)
        if not new.passes and subject.earlier:
            ordered = [replace(each, before=subject.earlier) for each in (subject.old, subject.new)]
            old, new = self._sides(replace(subject, old=ordered[0], new=ordered[1]))
        if not new.passes and new.clean:
            what = describe_outcome(new.clean.record, new.clean.problem)
            return Finding(False if old.passes else None, f"Without any fault, {self.name} {what}.")
        duel, (was, now) = self._duel(old, new), self.tests
        if old.passes and was and now:
            step = passes_without_work(self.change, duel, was, now, self.failing_lines)
            if step:
                verdicts = f"the old {self.name} fails and the new one passes"
                why = "The value that it asserts on no longer comes from that work."
                return Finding(
                    False, f"Without the steps up to `{clipped(step)}`, {verdicts}. {why}"
                )
        return self._fought(duel)

    def _duel(self, old: Side, new: Side) -> MutationComparison:
        change, cause, was = self.change, self.subject.cause, self.tests[0]
        duel = MutationComparison(self.run, old, new, cause, asserts=was is None or was.has_checks)
        if old.conditions.commit != change.case.plain.commit:
            on_main = replace(old.conditions, commit=change.case.plain.commit)
            duel.today = Side(change.case, on_main, clean=old.clean)
        failing = cause and cause.failing.first("failed")
        if cause and failing and (cause.kind in ("environment", "resource") or cause.prerequisites):
            (side,) = self._surveyed(replace(new, conditions=change.applied(failing)))
            duel.under_fire = side if side.passes else None
        return duel

    def _fought(self, duel: MutationComparison) -> Finding:
        change, (was, now) = self.change, self.tests
        rewritten = [
            (file, name)
            for file in change.new_lines
            if duel.old.version.read(file) != change.patched.read(file)
            for name in changed_functions(change, file)
        ]
        choice = Choice(duel.old, duel.new, was, now, duel.cause, self.failing_lines, rewritten)
        light = bool(change.case.test and not duel.cause and was and now)
        light = light and bool(was and now and only_adds(was.function, now.function))
        faults = (fault for fault in choice.faults() if duel.new.has_place_for(fault))
        miss = self._first_miss(duel, faults, LIGHT if light else FULL)
        if miss is None and duel.old.passes and not light:
            miss = supplied_value(change, duel, choice) or self._widened(duel, choice)
        if miss and miss.only_the_failing_assertion:
            deaf = f"the assertion that failed in {self.name} used to catch it, and no longer does"
            return Finding(False, f"When {miss.fault}, {deaf}.")
        if miss:
            verdicts = f"the old {self.name} fails and the new one passes"
            return Finding(False, f"When {miss.fault}, {verdicts}.")
        if not duel.caught:
            tried = count(duel.tried, "fault")
            return Finding(None, f"{self.name} caught none of {tried} planted for its old version.")
        where = "" if duel.old.passes else ", which was judged by where and how it fails"
        if duel.today:
            where = f" at its last good commit, {duel.old.conditions.commit[:10]}"
        share = f"{len(duel.caught)} of {count(duel.tried, 'planted fault')}"
        return Finding(
            True, f"{self.name} caught {share}, and missed none that the old test caught{where}."
        )

    def _cost(self, duel: MutationComparison) -> float:
        """Of one run. The cheapest, since another may have paid for a preload."""
        own = duel.new.clean.record.seconds if duel.new.clean and duel.new.clean.record else 0
        return max(own, min(filter(None, self.run.made.values()), default=0))

    def _first_miss(
        self, duel: MutationComparison, faults: Iterator[Fault], effort: Effort
    ) -> Miss | None:
        started, met = self.run.seconds, 0
        cheap = duel.is_cheap and effort is FULL
        least = LEAST_IF_CHEAP if cheap else effort.least
        while met < (effort.most if duel.caught else max(effort.most, PERSISTENCE)):
            enough = met >= (least if duel.caught else max(least, PERSISTENCE))
            if enough and self.run.seconds - started >= effort.seconds:
                break
            batch = list(islice(faults, min(max(met, 2), 8) if cheap else 2))
            if not batch:
                break
            if miss := duel.first_miss(batch):
                return miss
            met += len(batch)
        return None

    def _widened(self, duel: MutationComparison, choice: Choice) -> Miss | None:
        cause, cost = duel.cause, self._cost(duel)
        rounding = cause.rounding if cause and cause.kind == "tolerance" else None
        affordable = int(FULL.seconds / max(cost * (2 if rounding else MARGIN_RUNS), 0.01))
        was, now = (set(t.plain_assertions().values()) if t else set() for t in self.tests)
        # A new bound for rounding is measured by the reading check, whatever it costs.
        if was - now and not rounding:
            affordable = max(affordable, 1)
        most = MOST_MARGINS if duel.is_cheap else min(affordable, MOST_MARGINS)
        for fault, kind, size in choice.numbers()[:most]:
            if rounding:
                miss = beyond_rounding(duel, fault, rounding, size)
            else:
                miss = widened(duel, fault, kind)
            if miss:
                return miss
        return None
