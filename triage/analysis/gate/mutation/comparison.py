"""The old and the new version of one test, against the same faults."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.mutation.model import Fault
from triage.analysis.gate.mutation.subject_version import Reaction, Side, passed
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.trials import Conditions, Trial

# Where chance decides, the old test has caught a fault only if it does so in all of these runs.
CHANCE_ROUNDS = (3, 17)
MOST_CONFIRMING_SECONDS = 30
DELAY_FACTOR, DELAY_SECONDS = 1.25, 0.05
CHEAP_SECONDS = 0.5
_MISSING = ("KeyError", "IndexError", "AttributeError", "FileNotFoundError")


@dataclass
class Runs:
    """Makes the check's runs, and keeps count of them."""

    case: Case
    made: dict[str, float] = field(default_factory=dict)

    def __call__(self, label: str, conditions: Sequence[Conditions]) -> tuple[Trial, ...]:
        trials = self.case.observe(label, *conditions).trials if conditions else ()
        self.made |= {trial.key: trial.seconds for trial in trials}
        return trials

    @property
    def seconds(self) -> float:
        return sum(self.made.values())


@dataclass(frozen=True)
class Miss:
    fault: Fault
    # Other assertions still catch it, but no longer the one that failed.
    only_the_failing_assertion: bool = False


def _lacks(trial: Trial) -> bool:
    """The test failed because the key, attribute or file that it checks is missing."""
    error = trial.record.errors[0] if trial.record and trial.record.errors else None
    frames = [frame for frame in error.frames if not frame.file.startswith("/")] if error else []
    in_test = bool(frames) and frames[-1].file == trial.conditions.target.partition("::")[0]
    return bool(error and in_test and error.exception in _MISSING)


@dataclass
class MutationComparison:
    run: Runs
    old: Side
    new: Side
    cause: Cause | None
    # Whether the old test has assertions. If so, a bug that merely crashes it proves nothing.
    asserts: bool
    # The old test on main, where `old` is at its last good commit.
    today: Side | None = None
    # The new test under the conditions that failed, where those select other code.
    under_fire: Side | None = None
    caught: list[Fault] = field(default_factory=list)
    tried: int = 0

    def _new_side(self, fault: Fault) -> Side:
        return self.under_fire if self.under_fire and fault.kind == "value" else self.new

    def new_meets(self, faults: Sequence[Fault]) -> list[tuple[Reaction, Trial]]:
        sides = [self._new_side(fault) for fault in faults]
        planted = [side.meeting(fault) for side, fault in zip(sides, faults, strict=True)]
        trials = self.run("the new test, with a planted fault", planted)
        return [(side.reaction(trial), trial) for side, trial in zip(sides, trials, strict=True)]

    @property
    def is_cheap(self) -> bool:
        """By the test's own time, which a busy machine stretches less than it does a start-up."""
        clean = self.new.clean
        if clean is None or clean.record is None or clean.build.torch_version:
            return False
        return clean.record.seconds < CHEAP_SECONDS

    def first_miss(self, faults: Sequence[Fault]) -> Miss | None:
        suspects = []
        for fault, (reaction, trial) in zip(faults, self.new_meets(faults), strict=True):
            self.tried += reaction.ran
            self.caught += [fault] * reaction.caught
            if reaction.ran and not reaction.failed and not self._is_delay(fault, trial):
                suspects.append(Miss(fault, reaction.noted))
        planted = [self.old.meeting(miss.fault) for miss in suspects]
        trials = self.run("the old test, with a planted fault", planted)
        for miss, trial in zip(suspects, trials, strict=True):
            if self._old_catches(miss, trial) and self.confirmed(miss):
                return miss
        return None

    def _is_delay(self, fault: Fault, trial: Trial) -> bool:
        normal = self.new.clean and self.new.clean.record
        if not (self.cause and self.cause.kind == "timing" and normal and trial.record):
            return False
        slower = trial.record.seconds > normal.seconds * DELAY_FACTOR + DELAY_SECONDS
        return fault.kind == "code" and slower

    def _old_catches(self, miss: Miss, trial: Trial) -> bool:
        reaction = self.old.reaction(trial)
        if miss.only_the_failing_assertion:
            return reaction.by_assertion
        if miss.fault.kind == "code" and self.asserts:
            return reaction.by_assertion or reaction.noted or (reaction.failed and _lacks(trial))
        return reaction.caught

    def old_catches_all(self, faults: Sequence[Fault]) -> bool:
        trials = self.run("the old test, with a planted fault", list(map(self.old.meeting, faults)))
        misses = [Miss(fault) for fault in faults]
        return all(map(self._old_catches, misses, trials)) and all(map(self.confirmed, misses))

    def confirmed(self, miss: Miss) -> bool:
        """The old test's catch was no luck, and the fault would still show on main."""
        fault = miss.fault
        if self.today and fault.kind == "code":
            both = [self.today.meeting(None), self.today.meeting(fault)]
            clean, faulty = self.run("the old test on main, with a planted fault", both)
            if not replace(self.today, clean=clean).reaction(faulty).caught:
                return False
        failing = self.cause.failing if self.cause else None
        if failing and not failing.always_failed and self.cause and self.cause.kind != "timing":
            return self._whatever_the_seed(miss)
        timed = self.cause is not None and self.cause.kind == "timing"
        for repeat in range(1, 4 if timed else 2):
            pair = (self.old.meeting(fault), self.old.meeting(None))
            again = [replace(each, repeat=each.repeat + repeat) for each in pair]
            faulty, clean = self.run("the old test again, with the fault and without", again)
            if not self._old_catches(miss, faulty) or self.old.reaction(clean).caught:
                return False
        return True

    def _whatever_the_seed(self, miss: Miss) -> bool:
        assert self.cause is not None
        arm = Arm("", self.old.meeting(miss.fault), vary=self.cause.failing.arm.vary)
        done, started = 0, self.run.seconds
        for count in CHANCE_ROUNDS:
            each = (self.run.seconds - started) / max(done, 1)
            affordable = min(count, int(MOST_CONFIRMING_SECONDS / max(each, 0.01)))
            attempts = [arm.attempt(done + 1 + number) for number in range(affordable)]
            for trial in self.run("the old test, with the fault and other seeds", attempts):
                overlooked = not self.old.reaction(trial).noted or miss.only_the_failing_assertion
                if passed(trial) and overlooked:
                    return False
            done += affordable
        return True
