"""Regression: a commit broke the test. It has no recipe, since no test may agree with a bug."""

from dataclasses import replace

from triage.analysis.causes.definition import CauseDefinition
from triage.analysis.causes.wording import Wording, explain_rate, suspect_change
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.detector import Detector
from triage.analysis.gate.policy import GatePolicy


def _as_regression(case: Case, cause: Cause) -> Cause:
    """Blame the culprit if nothing else explains the failure, or if its product half does.

    Any other kind that was found is kept as the trigger under which the regression shows.
    """
    by_product = cause.split and cause.split.blamed == "product"
    if not (by_product or (cause.culprit and not cause.is_explained)):
        return cause
    trigger = cause.kind if cause.is_explained and not cause.is_regression else None
    return replace(cause, kind="regression", trigger=trigger)


DEFINITION = CauseDefinition(
    kind="regression",
    detector=Detector(after_split=_as_regression),
    policy=GatePolicy(must_fix_product=True),
    wording=Wording(
        name="a regression",
        label="Regression",
        explanation=explain_rate,
        advice=lambda cause: f"Fix or revert {suspect_change(cause)}.",
    ),
)
