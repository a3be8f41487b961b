"""One version of a test, ready to meet faults."""

from dataclasses import dataclass, field, replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.gate.coverage import Coverage, observed, traced
from triage.analysis.gate.mutation.model import Fault
from triage.analysis.gate.mutation.mutants import planted_in
from triage.analysis.jobs.trials import Conditions, Trial
from triage.base.git import Snapshot

# A fault may hang the test, so it gets this many times its normal run, and a few seconds.
PATIENCE, GRACE_SECONDS = 3, 3


@dataclass(frozen=True)
class Hooked:
    """What the probe's `faults` instrument saw."""

    kinds: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, float] = field(default_factory=dict)
    noted: tuple[int, ...] = ()

    @classmethod
    def of(cls, trial: Trial) -> "Hooked":
        return observed(cls, trial, "faults")


@dataclass(frozen=True)
class Reaction:
    """How a run differs from the same run without the fault."""

    # False if the fault kept the test from running at all.
    ran: bool = True
    # It failed, with the marked assertions left aside.
    failed: bool = False
    by_assertion: bool = False
    # A marked assertion failed.
    noted: bool = False

    @property
    def caught(self) -> bool:
        return self.failed or self.noted


def passed(trial: Trial) -> bool:
    return trial.record is not None and trial.record.outcome == "passed"


def _ending(trial: Trial) -> object:
    if trial.record is None:
        return None
    errors = [(e.exception, e.message, [f.line for f in e.frames[:1]]) for e in trial.record.errors]
    return trial.record.outcome, errors


@dataclass(frozen=True)
class Side:
    case: Case
    conditions: Conditions
    # The test's file with its hooks, if it has any.
    wiring: dict[str, str] = field(default_factory=dict)
    # Its run without a fault.
    clean: Trial | None = None
    _versions: list[Snapshot] = field(default_factory=list, compare=False)

    @property
    def version(self) -> Snapshot:
        if not self._versions:
            scratch = self.case.scratch
            base = scratch.at(self.conditions.commit)
            self._versions.append(scratch.patched(base, self.conditions.patches))
        return self._versions[0]

    @property
    def coverage(self) -> Coverage:
        return Coverage.of(self.clean) if self.clean else Coverage()

    @property
    def hooked(self) -> Hooked:
        return Hooked.of(self.clean) if self.clean else Hooked()

    @property
    def passes(self) -> bool:
        return self.clean is not None and passed(self.clean)

    def _with(self, files: dict[str, str], **options: object) -> Conditions:
        scratch = self.case.scratch
        planted = scratch.diff(self.version, scratch.with_files(self.version, self.wiring | files))
        patches = (*self.conditions.patches, *filter(None, [planted]))
        return replace(self.conditions, patches=patches).with_instrument("faults", **options)

    def survey(self, trace: bool = True) -> Conditions:
        conditions = self._with({}, describe=True) if self.wiring else self.conditions
        return traced(conditions) if trace else conditions

    def has_place_for(self, fault: Fault) -> bool:
        if fault.kind == "value":
            return any(f"_planted.value({fault.place!r}," in text for text in self.wiring.values())
        return planted_in(self.version.read(fault.file) or "", fault) is not None

    def meeting(self, fault: Fault | None) -> Conditions:
        if fault is None:
            conditions = self._with({}, lenient=True)
        elif fault.kind == "value":
            conditions = self._with({}, lenient=True, site=fault.place, way=fault.way, by=fault.by)
        else:
            text = planted_in(self.version.read(fault.file) or "", fault)
            conditions = self._with({fault.file: text} if text else {}, lenient=True)
        normal = self.clean.seconds if self.clean else 0
        return replace(conditions, seconds=round(PATIENCE * normal + GRACE_SECONDS, 1))

    def reaction(self, trial: Trial) -> Reaction:
        """A test that fails anyway reacts by failing elsewhere, or on another value."""
        record, noted = trial.record, bool(Hooked.of(trial).noted)
        if record is None:
            return Reaction(ran=False)
        same = self.clean is not None and _ending(trial) == _ending(self.clean)
        if same or record.outcome in ("passed", "skipped", "xfailed"):
            return Reaction(noted=noted)
        return Reaction(True, True, any(error.is_assertion for error in record.errors), noted)
