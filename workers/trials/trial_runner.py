"""Run the trials of one job, within its budget and never the same conditions twice."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from math import inf

from triage.analysis.jobs.arms import Arm, Run, Tally
from triage.analysis.jobs.failure_matcher import FailureMatcher
from triage.analysis.jobs.spec import BudgetSpent, JobSpec, TrialSink
from triage.analysis.jobs.trials import Conditions, Trial, Verdict
from triage.base.codec import digest
from workers.devices.lease import Lease
from workers.trials.pool import Pool


class TrialRunner:
    """Runs trials for an experiment, gives each its verdict, and hands it to the job's sink."""

    def __init__(self, spec: JobSpec, sink: TrialSink, pool: Pool, lease: Lease) -> None:
        self.job_config, self.source = spec.workplace, pool.builds.source
        self._sink, self.pool, self._lease = sink, pool, lease
        self.seconds_left = spec.seconds
        self._trials = {trial.key: trial for trial in spec.done}
        self.verdict = FailureMatcher(spec.expected, cache(self.source.at)).verdict

    def run(self, batch: Sequence[tuple[str, Conditions]]) -> list[Trial]:
        """Return the trial for each (label, conditions) pair, running those that are new."""
        keys = [digest(conditions) for _, conditions in batch]
        new = {key: pair for key, pair in zip(keys, batch, strict=True) if key not in self._trials}
        if new:
            self._check_budget()
            self._sink.working_on(next(iter(new.values()))[0])
        # A run counts only once the cards have passed a check after it. That holds for a pass too,
        # since a test that finds no card may fall back on the CPU.
        unconfirmed: list[tuple[Trial, str, str]] = []
        with closing(self.pool.run([conditions for _, conditions in new.values()])) as finished:
            for trial, output in finished:
                unconfirmed.append((trial, new.pop(trial.key)[0], output))
                if self.seconds_left is not None:
                    self.seconds_left -= trial.seconds
                if self._lease.check_is_due or not new or self._budget_is_spent:
                    self._lease.check()
                    while unconfirmed:
                        self._keep(*unconfirmed.pop(0))
                if new:
                    self._check_budget()
        return [self._trials[key] for key in keys]

    def _keep(self, trial: Trial, label: str, output: str) -> None:
        self._trials[trial.key] = trial
        self._sink.finished(trial, self.verdict(trial), label, output)

    @property
    def _budget_is_spent(self) -> bool:
        return self.seconds_left is not None and self.seconds_left <= 0

    def _check_budget(self) -> None:
        if self._budget_is_spent:
            raise BudgetSpent

    def trial(self, run: Run) -> Trial:
        return self._trials[run.key]

    def tallies(self, arms: Sequence[Arm], until: Sequence[Verdict] = ()) -> list[Tally]:
        """Run the arms interleaved, and tally them. Each stops early at a verdict in `until`."""
        tallies = [Tally(arm) for arm in arms]
        while batch := list(self._next_batch(tallies, until)):
            trials = self.run([(arms[i].label, arms[i].attempt(number)) for i, number in batch])
            for (index, number), trial in zip(batch, trials, strict=True):
                tallies[index] = self._with_trial(tallies[index], trial, number)
        return tallies

    def tally(self, arm: Arm, until: Sequence[Verdict] = ()) -> Tally:
        return self.tallies([arm], until)[0]

    def _next_batch(
        self, tallies: list[Tally], until: Sequence[Verdict]
    ) -> Iterator[tuple[int, int]]:
        """Yield the next batch's (arm, attempt) pairs. Batches grow, to keep all slots busy."""
        counts = [self._next_count(tally, until) for tally in tallies]
        for offset in range(max(counts, default=0)):
            for index, tally in enumerate(tallies):
                if offset < counts[index]:
                    yield index, len(tally.runs) + offset

    def _next_count(self, tally: Tally, until: Sequence[Verdict]) -> int:
        arm, done = tally.arm, len(tally.runs)
        if any(run.verdict in until for run in tally.runs):
            return 0
        if done >= 2 and not (tally.passed or tally.failed or tally.count("failed-otherwise")):
            return 0
        count = min(arm.runs, self._affordable_runs(tally)) - done
        if until:
            growing = 1 if arm.conditions.undisturbed else max(1, min(done, 4 * self.pool.size))
            return min(count, growing)
        return count

    def _affordable_runs(self, tally: Tally) -> int:
        """Return how many runs the arm gets in all, judging by its runs so far."""
        arm = tally.arm
        trials = [self.trial(run) for run in tally.runs]
        if arm.needs_randomness and len({str(t.observations.get("seeds")) for t in trials}) <= 1:
            return arm.least_runs
        if arm.seconds is None:
            return arm.runs
        trials = trials or list(filter(None, [self._trials.get(digest(arm.attempt(0)))]))
        # The cheapest, since another may have paid for a preload.
        each = min((trial.seconds for trial in trials), default=inf)
        return max(arm.least_runs, int(arm.seconds / max(each, 0.01)))

    def _with_trial(self, tally: Tally, trial: Trial, attempt: int) -> Tally:
        verdict = self.verdict(trial)
        one = Tally(tally.arm, (Run(trial.key, verdict, attempt, trial.forked),))
        if verdict == "failed":
            one = replace(one, failure=trial.record)
        elif verdict != "passed":
            one = replace(one, other=trial.record, problem=trial.problem)
        return tally.plus(one)
