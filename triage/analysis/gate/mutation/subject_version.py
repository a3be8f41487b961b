"""One version of a test under mutation testing, and the outcome of running it on a mutant."""

from dataclasses import dataclass, field, replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.gate.coverage import LineCoverage, traced
from triage.analysis.gate.mutation.instrumentation import InstrumentedTest
from triage.analysis.gate.mutation.model import Mutation
from triage.analysis.gate.mutation.mutants import mutate
from triage.analysis.gate.runs import passed
from triage.analysis.jobs.trials import Conditions, Record, Trial
from triage.base.git import Snapshot

# A mutant may hang the test, so it gets this many times its normal run, and a few seconds.
TIMEOUT_FACTOR, GRACE_SECONDS = 3, 3


@dataclass(frozen=True)
class HookReport:
    """What the probe's `faults` instrument saw at the hooks in a test."""

    kinds: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, float] = field(default_factory=dict)
    noted: tuple[int, ...] = ()

    @classmethod
    def of(cls, trial: Trial) -> "HookReport":
        return trial.reported("faults", cls) or cls()


@dataclass(frozen=True)
class MutantOutcome:
    """How a run on a mutant differs from the same run without the mutation."""

    # False if the mutation kept the test from running at all.
    ran: bool = True
    # It failed, with the marked assertions left aside.
    failed: bool = False
    by_assertion: bool = False
    # A marked assertion failed: one that both versions share, and that did not fail in CI.
    noted: bool = False

    @property
    def killed(self) -> bool:
        return self.failed or self.noted


def _result_of(trial: Trial) -> object:
    if trial.record is None:
        return None
    errors = [(e.exception, e.message, [f.line for f in e.frames[:1]]) for e in trial.record.errors]
    return trial.record.outcome, errors


@dataclass(frozen=True)
class SubjectVersion:
    """The old or the new version of a test, and the conditions for running it on a mutant."""

    case: Case
    conditions: Conditions
    snapshot: Snapshot
    # None where its definition cannot be found.
    test: InstrumentedTest | None
    # The test's file with its hooks, if it has any.
    overlay: dict[str, str] = field(default_factory=dict)
    # In the old version, the lines of the statements that failed.
    failing_lines: frozenset[int] = frozenset()
    # Its run without a mutation.
    baseline: Trial | None = None

    @classmethod
    def of(cls, case: Case, conditions: Conditions) -> "SubjectVersion":
        snapshot = case.scratch.patched(case.scratch.at(conditions.commit), conditions.patches)
        return cls(case, conditions, snapshot, InstrumentedTest.of(snapshot, conditions.target))

    @property
    def text(self) -> str:
        return self.test.text if self.test else ""

    @property
    def assertions(self) -> set[str]:
        return set(self.test.plain_assertions().values()) if self.test else set()

    @property
    def record(self) -> Record | None:
        """The test's result without a mutation."""
        return self.baseline.record if self.baseline else None

    @property
    def coverage(self) -> LineCoverage:
        return LineCoverage.of(self.baseline) if self.baseline else LineCoverage()

    @property
    def hook_report(self) -> HookReport:
        return HookReport.of(self.baseline) if self.baseline else HookReport()

    @property
    def passes(self) -> bool:
        return passed(self.record)

    def _with(self, files: dict[str, str], **options: object) -> Conditions:
        scratch = self.case.scratch
        diff = scratch.diff(self.snapshot, scratch.with_files(self.snapshot, self.overlay | files))
        patches = (*self.conditions.patches, *filter(None, [diff]))
        return replace(self.conditions, patches=patches).with_instrument("faults", **options)

    def baseline_conditions(self, trace: bool = True) -> Conditions:
        """Return the conditions of the run without a mutation."""
        conditions = self._with({}, describe=True) if self.overlay else self.conditions
        return traced(conditions) if trace else conditions

    def can_apply(self, mutation: Mutation) -> bool:
        """Return whether this version has the code or the value that a mutation changes."""
        if mutation.kind == "value":
            hook = f"_planted.value({mutation.place!r},"
            return any(hook in text for text in self.overlay.values())
        return mutate(self.snapshot.read(mutation.file) or "", mutation) is not None

    def with_mutation(self, mutation: Mutation | None) -> Conditions:
        """Return the conditions of a run on a mutant; with None, of its control."""
        if mutation is None:
            conditions = self._with({}, lenient=True)
        elif mutation.kind == "value":
            conditions = self._with(
                {}, lenient=True, site=mutation.place, way=mutation.way, by=mutation.by
            )
        else:
            text = mutate(self.snapshot.read(mutation.file) or "", mutation)
            conditions = self._with({mutation.file: text} if text else {}, lenient=True)
        normal = self.baseline.seconds if self.baseline else 0
        return replace(conditions, seconds=round(TIMEOUT_FACTOR * normal + GRACE_SECONDS, 1))

    def outcome(self, trial: Trial) -> MutantOutcome:
        """Compare a run with the baseline. A failing test kills by failing differently."""
        record, noted = trial.record, bool(HookReport.of(trial).noted)
        if record is None:
            return MutantOutcome(ran=False)
        same = self.baseline is not None and _result_of(trial) == _result_of(self.baseline)
        if same or record.outcome in ("passed", "skipped", "xfailed"):
            return MutantOutcome(noted=noted)
        return MutantOutcome(True, True, any(error.is_assertion for error in record.errors), noted)
