"""Experiments on the order in which threads, pool tasks and asyncio tasks finish."""

from collections.abc import Iterator

from triage.analysis.diagnosis.activity import activity_of
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.timing.settings import Pair, Setting
from triage.analysis.jobs.trials import Conditions

_FORWARDS, _BACKWARDS = (
    Setting(f"when its threads or tasks finish {order}", "finishing", {"order": order})
    for order in ("first to last", "last to first")
)


def pairs(case: Case, conditions: Conditions) -> Iterator[Pair]:
    if activity_of(case, conditions).started > 1:
        yield Pair(_BACKWARDS, _FORWARDS)
        yield Pair(_FORWARDS, _BACKWARDS)
