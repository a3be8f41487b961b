"""Tolerance: a floating-point comparison allows less error than rounding explains."""

from triage.analysis.causes.definition import CauseDefinition
from triage.analysis.causes.wording import Wording
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.cause_search import CauseSearch
from triage.analysis.diagnosis.detector import Detector
from triage.analysis.diagnosis.numerics.rounding import measure_rounding
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.repair import tolerances


def _find(search: CauseSearch) -> Cause | None:
    rounding = measure_rounding(search.case, search.rate)
    if rounding and rounding.explained:
        return Cause("tolerance", search.rate, rounding=rounding, ruled_out=search.ruled_out)
    if search.rate.always_failed:
        # That rounding does not explain the error is evidence too.
        search.details["rounding"] = rounding
    return None


DEFINITION = CauseDefinition(
    kind="tolerance",
    detector=Detector(steady=_find, intermittent=_find, splits_culprit=False),
    recipes=(tolerances.recipe,),
    policy=GatePolicy(may_loosen_tolerance=True, may_ignore_off_by_one=True),
    wording=Wording(
        name="a tolerance below rounding error",
        label="Tolerance",
        explanation=lambda cause: cause.rounding.sentence if cause.rounding else "",
    ),
)
