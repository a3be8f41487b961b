"""Run a test on many inputs, and gather the error of each comparison that it makes."""

import ast
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.numerics.probe_plan import formula_in, options_for, reached_from
from triage.analysis.diagnosis.values import StackStep, steps_to
from triage.analysis.jobs.trials import Conditions, Record, Trial
from triage.base.git import Snapshot
from triage.ingest.logs.model import Frame

MOST_INPUTS, LEAST_INPUTS = 16, 4
MOST_SECONDS = 12
LABEL = "with its numeric errors measured"
_CLOSENESS = re.compile(r"close|almost|approx|\bsame\(|tolerance", re.IGNORECASE)
_FRACTION = re.compile(r"\d\.\d|\de-\d")

Dtype = Literal["float64", "float32", "tf32", "float16", "bfloat16"]


@dataclass(frozen=True)
class Sample:
    """One comparison in one run, as the probe reports it."""

    idiom: str
    stack: tuple[Frame, ...]
    dtype: Dtype
    # Whether the two sides came in different formats.
    mixed: bool
    rtol: float
    atol: float
    # Out of bounds; and an assertion failed for that reason.
    exceeded: bool
    failed: bool
    # Even a correctly rounded result would be out of bounds.
    out_of_reach: bool
    # The worst errors. `scaled` is relative to the value, or to the typical one if that is larger.
    absolute: float
    relative: float
    scaled: float
    # What one bound would have to be, given the other.
    needed_atol: float
    needed_rtol: float
    typical: float
    largest: float
    terms: int
    # Signed relative errors.
    drift_count: int
    drift_sum: float
    drift_squares: float
    actual_digest: int
    expected_digest: int
    variant: dict[str, str] = field(default_factory=dict)
    # For a comparison that the test spells out: its name, its limit, and measure over limit.
    formula: str = ""
    limit: float = 0
    overshoot: float = 0

    @property
    def place(self) -> object:
        """Equal for the same comparison in different runs."""
        return self.idiom, self.stack, self.variant, self.formula


@dataclass(frozen=True)
class _Report:
    comparisons: tuple[Sample, ...]


def samples_in(trial: Trial) -> tuple[Sample, ...]:
    """Return the comparisons that the probe reported in a trial."""
    report = trial.reported("comparisons", _Report)
    return report.comparisons if report else ()


@dataclass(frozen=True)
class SampleSet:
    """Trials of one test on different inputs, with its comparisons measured."""

    # The first ran on the test's own inputs.
    trials: tuple[Trial, ...]

    @property
    def own(self) -> tuple[Sample, ...]:
        return samples_in(self.trials[0])

    def series(self, own: Sample) -> list[Sample]:
        """Return one sample of a comparison for each different input, the test's own first."""
        alike = [s for trial in self.trials for s in samples_in(trial) if s.place == own.place]
        different: dict[tuple[int, int], Sample] = {}
        for sample in alike:
            different.setdefault((sample.actual_digest, sample.expected_digest), sample)
        return list(different.values())


def failing_steps(case: Case, snapshot: Snapshot, record: Record | None) -> list[StackStep]:
    """Return the statements that lead to the first failed assertion, wrapped or not."""
    error = record.failed_assertion if record else None
    return steps_to(snapshot, error.frames, case.profile.libraries) if error else []


def may_compare_floats(case: Case, snapshot: Snapshot, record: Record) -> bool:
    """Whether the failure may be a float comparison, by its statement and message."""
    steps = failing_steps(case, snapshot, record)
    if not (steps and record.failed_assertion):
        return False
    message, last = record.failed_assertion.message, steps[-1]
    code = last.source.code(last.statement)
    if "assertExpected" in code or "not raised" in message or "DID NOT RAISE" in message:
        return False
    reached = reached_from(snapshot, [(last.source, last.function)], case.profile.libraries)
    nodes = ((node, function) for _, function in reached for node in ast.walk(function))
    if any(formula_in(node, function, reached) for node, function in nodes):
        return True
    if _CLOSENESS.search(code + message) or re.fullmatch(r"(assert False|False is .*)?", message):
        return True
    # pytest goes on to show where each value came from.
    compared = message.partition("\n +  ")[0]
    return bool(re.search("==|qual", code + message) and _FRACTION.search(compared))


def instrumented(
    case: Case, conditions: Conditions, snapshot: Snapshot, steps: list[StackStep]
) -> Conditions:
    """Return the conditions with the `comparisons` instrument set up for these steps."""
    libraries = case.profile.libraries
    reached = reached_from(snapshot, [(step.source, step.function) for step in steps], libraries)
    watched = conditions.with_instrument("comparisons", **options_for(reached, steps, libraries))
    return replace(watched, fresh=case.plain.fresh)


def on_more_inputs(case: Case, first: Trial) -> SampleSet:
    """Repeat a trial under other seeds, stopping early if the inputs turn out to be fixed."""
    base = first.conditions

    def run(offsets: range) -> tuple[Trial, ...]:
        batch = [
            replace(base.with_instrument("reseed", offset=offset), seed=base.seed + offset)
            for offset in offsets
        ]
        return case.observe(f"{LABEL} on other inputs", *batch).trials if batch else ()

    samples = SampleSet((first, *run(range(1, 2))))
    if all(len(samples.series(sample)) == 1 for sample in samples.own):
        return samples
    each = max(min(trial.seconds for trial in samples.trials), 0.01)
    count = max(LEAST_INPUTS, min(MOST_INPUTS, int(MOST_SECONDS / each)))
    return SampleSet(samples.trials + run(range(2, count)))
