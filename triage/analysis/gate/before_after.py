"""The checks "failed before" and "passes after": more passes than chance could explain."""

from dataclasses import dataclass, replace
from statistics import median

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.contrast import rerun_failing
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.checks import Check, Unreproduced
from triage.analysis.gate.phrases import describe_outcome
from triage.analysis.jobs.arms import Arm, Run, Tally
from triage.analysis.jobs.experiments import Search
from triage.analysis.jobs.statistics import fisher_p_value, passes_needed
from triage.analysis.jobs.trials import Conditions
from triage.base.text import count

FAILED_BEFORE, PASSES_AFTER = "failed before", "passes after"
MOST_EXTRA_BEFORE = 200


def run_keys(*tallies: Tally) -> tuple[str, ...]:
    """Return the keys of the trials in some tallies."""
    return tuple(run.key for tally in tallies for run in tally.runs)


def not_reproduced(failure: Unreproduced) -> Check:
    """Return the "failed before" check of a failure that was never seen here."""
    return Check(FAILED_BEFORE, False if failure.tried else None, failure.reason, essential=True)


def failed_before(change: AppliedPatch, before: Tally) -> Check:
    """Check that the test failed without the patch, and that main has not fixed it since."""
    case, failing = change.case, before.first("failed")
    if failing is None:
        return Check(FAILED_BEFORE, False, "No run without the patch failed.", True)
    detail = f"Without the patch it failed {before.failed} of {count(len(before.runs), 'run')}"
    detail += f" {before.arm.label}: it {describe_outcome(before.failure)}."
    if case.expected is None:
        detail += " CI left no traceback, so whether this is CI's failure is unknown."
    if failing.commit == case.plain.commit:
        return Check(FAILED_BEFORE, True, detail, True, run_keys(before))
    unlifted = replace(failing, commit=case.plain.commit, lift=(), fresh=False)
    trial = case.trial("on main as it stands", unlifted)
    disabled = trial.record is not None and trial.record.outcome in ("skipped", "xfailed")
    on_main = describe_outcome(trial.record, trial.problem)
    detail += f" That was at {failing.commit[:10]}; on main it {on_main}"
    detail += "." if disabled else ", so the patch has nothing to fix."
    return Check(FAILED_BEFORE, disabled, detail, True, (*run_keys(before), trial.key))


@dataclass
class BeforeAfter:
    """Runs the test with the patch in fresh processes, and again without it where needed."""

    change: AppliedPatch
    cause: Cause

    def __post_init__(self) -> None:
        self.before = self.cause.failing
        conditions = replace(self.change.applied(self.before.arm.conditions), fresh=True)
        self.arm = Arm(
            f"with the patch, {self.before.arm.label}", conditions, 1, self.before.arm.vary
        )
        self.after = Tally(self.arm)
        self.as_found: Tally | None = None
        # Without the patch, after the first runs with it.
        self.again: Tally | None = None

    @property
    def passes(self) -> int:
        """The passes so far. Those in the original set-up count if it fails as surely."""
        found = self.as_found.passed if self.as_found and self.before.always_failed else 0
        return self.after.passed + found

    @property
    def no_failure_yet(self) -> bool:
        return self.after.always_passed and (self.as_found is None or self.as_found.always_passed)

    def check(self) -> Check:
        """Make the runs, and return the "passes after" check."""
        self._first_runs()
        needed = self._needed() if self.no_failure_yet else 0
        if needed is None:
            detail = "The failure is too rare for any affordable number of passes to show a fix."
            return Check(PASSES_AFTER, None, detail, True, run_keys(self.after))
        if self.no_failure_yet and self.passes < needed:
            self._more_runs(needed - self.passes)
        if self.no_failure_yet:
            self.again = rerun_failing(self.change.case, self.before, self.change.patch)
        return self._verdict()

    def failed_before(self) -> Check:
        """Return the "failed before" check. Call it after `check`, which may add runs."""
        earlier = failed_before(self.change, self.before)
        if self.again is None:
            return earlier
        runs = (*earlier.runs, *run_keys(self.again))
        if self.again.failed:
            detail = f"{earlier.detail} It failed again after the runs with the patch."
            return replace(earlier, detail=detail, runs=runs)
        detail = (
            f"It failed {self.before.failed} of {count(len(self.before.runs), 'run')} earlier, but "
            f"none of {len(self.again.runs)} without the patch now. The failure has stopped by "
            "itself, so the passes with the patch show nothing."
        )
        return Check(FAILED_BEFORE, False, detail, True, runs)

    def _first_runs(self) -> None:
        """Repeat the attempts that failed before, as they are the likeliest to fail again."""
        attempts = list(dict.fromkeys(r.attempt for r in self.before.runs if r.verdict == "failed"))
        found = self._found_conditions(attempts[0])
        attempts = attempts[: 1 if found else 2]
        arms = [Arm(self.arm.label, self.arm.attempt(number), vary=()) for number in attempts]
        if found and self.cause.as_found:
            arms.append(Arm(f"with the patch, {self.cause.as_found.label}", found, vary=()))
        tallies = self.change.case.compare(*arms)
        for number, tally in zip(attempts, tallies, strict=False):
            self._count(tally, number)
        self.as_found = tallies[-1] if found else None

    def _found_conditions(self, attempt: int) -> Conditions | None:
        if self.cause.as_found is None:
            return None
        found = replace(self.change.applied(self.cause.as_found.conditions), fresh=True)
        first = self.arm.attempt(attempt)
        same = replace(found, seed=first.seed, hash_seed=first.hash_seed, repeat=first.repeat)
        return None if same == first else found

    def _count(self, tally: Tally, first_attempt: int) -> None:
        runs = tuple(replace(run, attempt=first_attempt + run.attempt) for run in tally.runs)
        self.after = self.after.plus(replace(tally, runs=runs))

    def _seconds(self, arm: Arm, runs: list[Run]) -> float:
        trials = self.change.case.observe(arm.label, *(arm.attempt(r.attempt) for r in runs)).trials
        return median(trial.seconds for trial in trials)

    def _needed(self) -> int | None:
        """Return the passes needed, after any unpatched runs that save more than they cost."""
        failed, runs = self.before.failed, len(self.before.runs)
        needed = passes_needed(failed, runs)
        forks = [run for run in self.before.runs if run.forked][-3:]
        if not forks or (needed is not None and needed <= max(self.passes, 2)):
            return needed
        fork_cost = self._seconds(self.before.arm, forks)
        fresh_cost = self._seconds(self.arm, list(self.after.runs))

        def cost(extra: int) -> float:
            likely = passes_needed(failed + extra * failed // runs, runs + extra) or 10_000
            return extra * fork_cost + max(likely - self.passes, 0) * fresh_cost

        extra = min((*range(16), *range(20, MOST_EXTRA_BEFORE + 1, 20)), key=cost)
        if extra:
            made = max(run.attempt for run in self.before.runs) + 1
            more = replace(self.before.arm, runs=made + extra, seconds=None)
            self.before = self.before.plus(self.change.case.compare(more)[0])
        return passes_needed(self.before.failed, len(self.before.runs))

    def _more_runs(self, wanted: int) -> None:
        """Make the lowest attempts not yet made, stopping at a failure."""
        made = {run.attempt for run in self.after.runs}
        last = [number for number in range(wanted + len(made)) if number not in made][wanted - 1]
        arm = replace(self.arm, runs=last + 1)
        self._count(self.change.case.run(Search((arm,))).tallies[0], 0)

    def _verdict(self) -> Check:
        tallies = [self.after, *filter(None, [self.as_found])]
        runs, label = run_keys(*tallies), self.before.arm.label
        for tally in tallies:
            if not tally.always_passed:
                what = describe_outcome(tally.failure or tally.other, tally.problem)
                share = f"{len(tally.runs) - tally.passed} of {count(len(tally.runs), 'run')}"
                detail = f"In {share} {tally.arm.label}, it {what}."
                return Check(PASSES_AFTER, False, detail, True, runs)
        p_value = fisher_p_value(self.before.failed, len(self.before.runs), 0, self.passes)
        detail = f"It passed {self.after.passed} of {count(self.after.passed, 'run')} {label}"
        if self.as_found and self.cause.as_found:
            detail += f", and 1 of 1 {self.cause.as_found.label}"
        detail += f", each in a fresh process. The chance of that by luck is {p_value:.2%}."
        return Check(PASSES_AFTER, True, detail, True, runs)
