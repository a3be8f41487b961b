"""Tell whether a numeric failure is rounding, or a bug that looks like it."""

from dataclasses import replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.contrast import bisection_arm
from triage.analysis.diagnosis.findings import Rounding
from triage.analysis.diagnosis.numerics.error_model import HOPELESS, UNIT, MeasuredComparison
from triage.analysis.diagnosis.numerics.samples import (
    LABEL,
    Sample,
    SampleSet,
    failing_steps,
    instrumented,
    may_compare_floats,
    on_more_inputs,
    samples_in,
)
from triage.analysis.diagnosis.numerics.sentences import error_seen, rounding_verdict
from triage.analysis.diagnosis.values import StackStep
from triage.analysis.jobs.arms import Tally
from triage.analysis.jobs.experiments import Bisect
from triage.ingest.source.syntax import last_line, line_range


def failing_comparisons(
    case: Case, failing: Tally
) -> tuple[list[MeasuredComparison], SampleSet] | None:
    """Measure the comparisons that fail on the test's own inputs. Asking again costs no run."""
    conditions, record = failing.first("failed"), failing.failure
    if conditions is None or record is None:
        return None
    snapshot = case.scratch.at(conditions.commit)
    if not may_compare_floats(case, snapshot, record):
        return None
    steps = failing_steps(case, snapshot, record)
    sample_set = SampleSet((case.trial(LABEL, instrumented(case, conditions, snapshot, steps)),))
    failed = [sample for sample in sample_set.own if sample.failed]
    if not failed or not _is_within(failed[0], steps[0]):
        return None
    if all(s.scaled < HOPELESS * MeasuredComparison((s,)).relative_limit for s in failed):
        sample_set = on_more_inputs(case, sample_set.trials[0])
    return [MeasuredComparison.of(sample_set.series(sample)) for sample in failed], sample_set


def _is_within(sample: Sample, step: StackStep) -> bool:
    """Whether the comparison was made by the statement that failed, or ahead of it."""
    last = last_line(step.statement)
    return any(frame.file == step.source.path and frame.line <= last for frame in sample.stack)


def measure_rounding(case: Case, failing: Tally) -> Rounding | None:
    """Set the failure's error against rounding. None unless it is a float comparison."""
    found = failing_comparisons(case, failing)
    if found is None:
        return None
    comparisons, sample_set = found
    measured = next((one for one in comparisons if not one.explained), comparisons[0])
    kind = measured.kinds[0]
    objection = None
    if measured.explained:
        objection = _later_failure(sample_set) or _lost_precision(case, failing, measured.own)
    seen = error_seen(measured, kind, len(sample_set.trials))
    return Rounding(
        explained=measured.explained and not objection,
        dtype=measured.own.dtype,
        bound=kind,
        worst_error=measured.worst(kind),
        old_bound=measured.bound(kind),
        limit=measured.limit(kind),
        inputs=len(measured.samples),
        sentence=f"{seen} {objection or rounding_verdict(measured, kind)}",
        runs=tuple(trial.key for trial in sample_set.trials),
    )


def _later_failure(sample_set: SampleSet) -> str | None:
    if sample_set.trials[0].observations["comparisons"].get("other_failures"):
        return "With that comparison let through, the test fails further on for another reason."
    return None


def _lost_precision(case: Case, failing: Tally, own: Sample) -> str | None:
    """Object if the error comes from a coarser format that the product lately came to use."""
    if not (own.out_of_reach or (own.mixed and UNIT[own.dtype] > UNIT["float32"])):
        return None
    conditions = failing.first("failed")
    bisection = case.run(Bisect(bisection_arm(failing)))
    if not (conditions and bisection.commit and bisection.parent):
        return None
    before, after = case.scratch.at(bisection.parent), case.scratch.at(bisection.commit)
    if own.stack[0].file in case.scratch.changed_files(before, after):
        return None
    steps = failing_steps(case, after, bisection.tallies[0].failure)
    trial = case.trial(
        LABEL, instrumented(case, replace(conditions, commit=bisection.parent), after, steps)
    )
    lines = line_range(steps[0].statement) if steps else ()
    earlier = [
        s.dtype for s in samples_in(trial) if s.stack[0].line in lines and s.variant == own.variant
    ]
    if not any(UNIT[dtype] >= UNIT[own.dtype] for dtype in earlier):
        was = earlier[0] if earlier else "more precise"
        return f"The result is now {own.dtype}; before {bisection.commit[:10]} it was {was}."
    return None
