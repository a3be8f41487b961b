"""Experiments on the pace of a test: late or switching threads, busy CPUs and longer sleeps."""

from dataclasses import replace
from typing import Any

from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.activity import Kind, activity_of
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.cause_search import CauseSearch
from triage.analysis.diagnosis.contrast import cause_by_contrast
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.trials import Conditions

NORMAL = "at its normal pace"
# By label: the options of the probe's `timing` instrument, and what a test must do to feel them.
_Paces = dict[str, tuple[dict[str, Any], tuple[Kind, ...]]]
# These give the same result in every run.
_LATE = ("thread_delay", "task_delay")
_STRESSES: _Paces = {
    "with its threads starting 0.5 s late": ({"thread_delay": 0.5}, ("threads",)),
    "with its tasks starting 0.5 s late": ({"task_delay": 0.5}, ("tasks",)),
    "with the CPUs busy": ({"load": 4}, ("threads", "sleeps", "waits")),
    "with threads switching every microsecond": ({"switch_interval": 1e-6}, ("threads",)),
    "with random pauses in its threads": ({"line_delay": 0.002}, ("threads",)),
}
_CALMS: _Paces = {
    "with its sleeps ten times as long": ({"sleep_factor": 10}, ("sleeps",)),
    "with threads seldom switching": ({"switch_interval": 1.0}, ("threads",)),
}


def _paced(paces: _Paces, runs: int, case: Case, conditions: Conditions) -> list[Arm]:
    activity = activity_of(case, conditions)
    timed_out = case.expected is not None and case.expected.kind == "timeout"
    # It may measure how long something takes.
    is_timed = timed_out or len(activity.readings) > 1
    quiet = replace(conditions, undisturbed=True)
    seconds = variations.ARM_SECONDS / 4
    return [
        Arm(label, quiet.with_instrument("timing", **options), runs, seconds=seconds)
        for label, (options, kinds) in paces.items()
        if activity.does(*kinds) or (is_timed and "waits" in kinds)
    ]


def stresses(case: Case, conditions: Conditions) -> list[Arm]:
    """Return the paces at which the test may fail."""
    arms = _paced(_STRESSES, 6, case, conditions)
    return [arm.but(runs=1) if _sets(_LATE, arm) else arm for arm in arms]


def _sets(options: tuple[str, ...], arm: Arm) -> bool:
    return any(option in arm.conditions.instruments["timing"] for option in options)


def find_passing_pace(search: CauseSearch) -> Cause | None:
    control = search.first_passing(_paced(_CALMS, 1, search.case, search.conditions))
    return search.by_contrast("timing", NORMAL, control)


def compare_rates(search: CauseSearch) -> Cause | None:
    """Screen the paces with a few runs each, then test the most telling on runs of their own."""
    case, rate = search.case, search.rate
    usual = rate.arm.but(NORMAL, undisturbed=True)
    arms = _paced(_STRESSES | _CALMS, 6, case, usual.conditions)
    if not arms:
        return None
    if cause := _late_against_patient(case, arms):
        return cause
    screened = case.compare(*(replace(arm, least_runs=3) for arm in arms))

    ranked = sorted(screened, key=_failure_rate)
    calm, harsh = (_with_new_runs(tally) for tally in (ranked[0], ranked[-1]))
    pairs = [(harsh, usual), (usual, calm)]
    lowest, normal, highest = map(_failure_rate, (ranked[0], rate, ranked[-1]))
    if highest - normal < normal - lowest:
        pairs.reverse()
    # On a machine that others are using, the normal pace drifts; the two extremes do not.
    for failing, control in (*pairs, (harsh, calm)):
        if cause := cause_by_contrast("timing", case, failing, control):
            return cause
    search.ruled_out = screened
    return None


def _late_against_patient(case: Case, arms: list[Arm]) -> Cause | None:
    """Compare late threads with longer sleeps, which few runs settle if a sleep is too short."""
    late, patient = (
        next((arm.but(runs=1) for arm in arms if _sets(options, arm)), None)
        for options in (_LATE, ("sleep_factor",))
    )
    if late and patient and case.compare(late)[0].failed and case.compare(patient)[0].passed:
        return cause_by_contrast("timing", case, late, patient)
    return None


def _failure_rate(tally: Tally) -> float:
    return tally.failed / len(tally.runs)


def _with_new_runs(tally: Tally) -> Arm:
    return tally.arm.but(repeat=tally.arm.conditions.repeat + len(tally.runs))
