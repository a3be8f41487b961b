"""Arms, which are repeated runs under one set of conditions, and the tallies of their verdicts."""

import random
from dataclasses import dataclass, replace
from typing import Any, Literal

from triage.analysis.jobs.trials import Conditions, Record, RecordedError, Verdict

Variation = Literal["seed", "hash_seed", "listing", "order"]


@dataclass(frozen=True)
class Arm:
    """One side of an experiment. `label` completes the words "the test, ..."."""

    label: str
    conditions: Conditions
    runs: int = 1
    # What changes from one run to the next.
    vary: tuple[Variation, ...] = ("seed",)
    # Stop early once the runs have cost this much, but not before `least_runs`.
    seconds: float | None = None
    least_runs: int = 1
    # Stop after `least_runs` if the test draws from no generator that the seed sets.
    needs_randomness: bool = False

    def attempt(self, number: int) -> Conditions:
        """Return the conditions of the arm's run with this number, counted from 0."""
        base = self.conditions
        changes: dict[str, Any] = {"repeat": base.repeat + number}
        if "seed" in self.vary:
            changes["seed"] = base.seed + number
        if "hash_seed" in self.vary:
            changes["hash_seed"] = base.hash_seed + number
        if "listing" in self.vary:
            first = base.instruments.get("listing", {}).get("seed", 0)
            changes["instruments"] = base.instruments | {"listing": {"seed": first + number}}
        if "order" in self.vary:
            changes["before"] = tuple(random.Random(number).sample(base.before, len(base.before)))
        return replace(base, **changes)

    def but(self, label: str | None = None, runs: int | None = None, **changes: Any) -> "Arm":
        """Return a copy with another label, another number of runs or changed conditions."""
        return replace(
            self,
            label=label or self.label,
            runs=self.runs if runs is None else runs,
            conditions=replace(self.conditions, **changes),
        )


@dataclass(frozen=True)
class Run:
    """A reference to a stored trial, with its verdict."""

    key: str
    verdict: Verdict
    attempt: int = 0
    forked: bool = False


@dataclass(frozen=True)
class Tally:
    """The verdicts of an arm's runs, with an example of each kind of failure."""

    arm: Arm
    runs: tuple[Run, ...] = ()
    # The target's record in the first run that failed in the way under investigation.
    failure: Record | None = None
    # The first record that was neither that failure nor a pass, or why there was none.
    other: Record | None = None
    problem: str | None = None

    @property
    def errors(self) -> tuple[RecordedError, ...]:
        """The errors of `failure`, if there is one."""
        return self.failure.errors if self.failure else ()

    def count(self, verdict: Verdict) -> int:
        return sum(run.verdict == verdict for run in self.runs)

    @property
    def failed(self) -> int:
        return self.count("failed")

    @property
    def passed(self) -> int:
        return self.count("passed")

    @property
    def failed_in_fresh_process(self) -> bool:
        return any(run.verdict == "failed" and not run.forked for run in self.runs)

    @property
    def always_failed(self) -> bool:
        return 0 < self.failed == len(self.runs)

    @property
    def always_passed(self) -> bool:
        return 0 < self.passed == len(self.runs)

    def first(self, verdict: Verdict) -> Conditions | None:
        """Return the conditions of the first run with this verdict."""
        attempts = (run.attempt for run in self.runs if run.verdict == verdict)
        return next(map(self.arm.attempt, attempts), None)

    def plus(self, other: "Tally") -> "Tally":
        """Return this tally with the runs of `other` that it lacks."""
        known = {run.key for run in self.runs}
        return Tally(
            self.arm,
            self.runs + tuple(run for run in other.runs if run.key not in known),
            self.failure or other.failure,
            self.other or other.other,
            self.problem or other.problem,
        )
