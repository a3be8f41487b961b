"""Whether a numeric failure is rounding, or a bug that looks like it."""

from dataclasses import replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.contrast import bisection_arm
from triage.analysis.diagnosis.findings.rounding import Rounding
from triage.analysis.diagnosis.numerics.bounds import judge_bound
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
from triage.analysis.diagnosis.values.stack import StackStep
from triage.analysis.jobs.arms import Tally
from triage.analysis.jobs.experiments import Bisect

__all__ = ["failing_comparisons", "judge_bound", "measure_rounding"]


def failing_comparisons(
    case: Case, failing: Tally
) -> tuple[list[MeasuredComparison], SampleSet] | None:
    """Those that fail on the test's own inputs, in order. Asking again costs no run."""
    conditions, record = failing.first("failed"), failing.failure
    if conditions is None or record is None:
        return None
    snapshot = case.scratch.at(conditions.commit)
    if not may_compare_floats(case, snapshot, record):
        return None
    steps = failing_steps(case, snapshot, record)
    survey = SampleSet((case.trial(LABEL, instrumented(case, conditions, snapshot, steps)),))
    failed = [sample for sample in survey.own if sample.failed]
    if not failed or not _is_within(failed[0], steps[0]):
        return None
    if all(s.scaled < HOPELESS * MeasuredComparison((s,)).relative_limit for s in failed):
        survey = on_more_inputs(case, survey.trials[0])
    return [MeasuredComparison.of(survey.series(sample)) for sample in failed], survey


def _is_within(sample: Sample, step: StackStep) -> bool:
    """Whether the comparison was made by the statement that failed, or ahead of it."""
    last = step.statement.end_lineno or 0
    return any(frame.file == step.source.path and frame.line <= last for frame in sample.stack)


def measure_rounding(case: Case, failing: Tally) -> Rounding | None:
    """None unless the failure is a floating-point comparison."""
    found = failing_comparisons(case, failing)
    if found is None:
        return None
    comparisons, survey = found
    measured = next((one for one in comparisons if not one.explained), comparisons[0])
    kind = measured.kinds[0]
    objection = None
    if measured.explained:
        objection = _later_failure(survey) or _lost_precision(case, failing, measured.own)
    seen = error_seen(measured, kind, len(survey.trials))
    return Rounding(
        explained=measured.explained and not objection,
        dtype=measured.own.dtype,
        bound=kind,
        worst_error=measured.worst(kind),
        old_bound=measured.bound(kind),
        limit=measured.limit(kind),
        inputs=len(measured.samples),
        sentence=f"{seen} {objection or rounding_verdict(measured, kind)}",
        runs=tuple(trial.key for trial in survey.trials),
    )


def _later_failure(survey: SampleSet) -> str | None:
    if survey.trials[0].observations["comparisons"].get("other_failures"):
        return "With that comparison let through, the test fails further on for another reason."
    return None


def _lost_precision(case: Case, failing: Tally, own: Sample) -> str | None:
    """Rounding in a coarser format is no excuse if the product has only lately come to use it."""
    if not (own.out_of_reach or (own.mixed and UNIT[own.dtype] > UNIT["float32"])):
        return None
    conditions = failing.first("failed")
    turn = case.run(Bisect(bisection_arm(failing)))
    if not (conditions and turn.commit and turn.parent):
        return None
    before, after = case.scratch.at(turn.parent), case.scratch.at(turn.commit)
    if own.stack[0].file in case.scratch.changed_files(before, after):
        return None
    steps = failing_steps(case, after, turn.tallies[0].failure)
    trial = case.trial(
        LABEL, instrumented(case, replace(conditions, commit=turn.parent), after, steps)
    )
    lines = (
        range(steps[0].statement.lineno, (steps[0].statement.end_lineno or 0) + 1) if steps else ()
    )
    earlier = [
        s.dtype for s in samples_in(trial) if s.stack[0].line in lines and s.variant == own.variant
    ]
    if not any(UNIT[dtype] >= UNIT[own.dtype] for dtype in earlier):
        was = earlier[0] if earlier else "more precise"
        return f"The result is now {own.dtype}; before {turn.commit[:10]} it was {was}."
    return None
