"""Timing: the test loses a race more often at one pace than at another."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from triage.analysis.causes.definition import CauseDefinition
from triage.analysis.causes.wording import Wording, explain_contrast
from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.cause_search import CauseSearch
from triage.analysis.diagnosis.contrast import cause_by_contrast
from triage.analysis.diagnosis.detector import Detector, Likelihood, Reproducer
from triage.analysis.diagnosis.triggers import Trigger
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.trials import Conditions
from triage.ingest.evidence.model import Evidence

# By label, the options of the probe's `timing` instrument.
_STRESSES: dict[str, dict[str, Any]] = {
    "with the CPUs busy": {"load": 4},
    "with threads switching every microsecond": {"switch_interval": 1e-6},
    "with random pauses in its threads": {"line_delay": 0.002},
    "with its threads starting 0.5 s late": {"thread_delay": 0.5},
}
_CALMS: dict[str, dict[str, Any]] = {
    "with its sleeps ten times as long": {"sleep_factor": 10},
    "with threads seldom switching": {"switch_interval": 1.0},
}
_NORMAL = "at its normal pace"


def _paced(paces: dict[str, dict[str, Any]], runs: int, conditions: Conditions) -> list[Arm]:
    quiet = replace(conditions, undisturbed=True)
    seconds = variations.ARM_SECONDS / 4
    return [
        Arm(label, quiet.with_instrument("timing", **options), runs, seconds=seconds)
        for label, options in paces.items()
    ]


def _reproducers(case: Case, evidence: Evidence) -> Iterator[Reproducer]:
    yield Reproducer(Likelihood.COMMON, partial(_paced, _STRESSES, 6))


def _find_passing_pace(search: CauseSearch) -> Cause | None:
    control = search.first_passing(_paced(_CALMS, 1, search.conditions))
    return search.by_contrast("timing", _NORMAL, control)


def _compare_rates(search: CauseSearch) -> Cause | None:
    """Screen the paces with a few runs each, then test the most telling on runs of their own."""
    case, rate = search.case, search.rate
    usual = rate.arm.but(_NORMAL, undisturbed=True)
    arms = _paced(_STRESSES | _CALMS, 6, usual.conditions)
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


def _compare_rates_after_a_pass(search: CauseSearch) -> Cause | None:
    """Treat the failure as intermittent after all, if a run passed and no change explains it."""
    return _compare_rates(search) if search.saw_a_pass else None


def _failure_rate(tally: Tally) -> float:
    return tally.failed / len(tally.runs)


def _with_new_runs(tally: Tally) -> Arm:
    return tally.arm.but(repeat=tally.arm.conditions.repeat + len(tally.runs))


DEFINITION = CauseDefinition(
    kind="timing",
    detector=Detector(
        reproducers=_reproducers,
        trigger=Trigger(
            _NORMAL,
            lambda conditions: conditions.without_instrument("timing"),
            partial(cause_by_contrast, "timing"),
        ),
        steady=_find_passing_pace,
        last_resort=_compare_rates_after_a_pass,
        intermittent=_compare_rates,
        # A race may be lost at any pace, so the rates decide.
        control_may_fail=True,
        command_loops=True,
    ),
    policy=GatePolicy(
        may_change_incidentals=True,
        may_rename_resources=True,
        may_mock_surroundings=True,
        may_poll=True,
        is_race=True,
        may_ignore_order=True,
    ),
    wording=Wording(
        name="timing",
        label="Timing",
        explanation=explain_contrast,
        advice=lambda _: (
            "Make the test wait for the event that it needs, or guard the shared state."
        ),
    ),
)
