"""What a test does, as one run shows. It rules out the experiments that cannot matter."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from triage.analysis.diagnosis.case import Case
from triage.analysis.jobs.trials import Conditions

Kind = Literal["threads", "tasks", "sleeps", "waits", "local time", "listings"]


@dataclass(frozen=True)
class Reading:
    """One reading of the wall clock."""

    file: str | None
    # Equal for readings that one call of the test led to.
    call: str


@dataclass(frozen=True)
class Activity:
    """The things that a test was seen to do."""

    kinds: frozenset[Kind]
    readings: tuple[Reading, ...]
    # The most threads or tasks that one thread or task started.
    started: int

    def does(self, *kinds: Kind) -> bool:
        return not self.kinds.isdisjoint(kinds)


def activity_of(case: Case, conditions: Conditions) -> Activity:
    """Watch one run of the test alone. If it does not get to its end, nothing is ruled out."""
    watched = replace(
        case.plain,
        commit=conditions.commit,
        python=conditions.python,
        target=conditions.target,
        instruments={"activity": {}, "clock": {}, "finishing": {}},
    )
    trial = case.trial("watching its clocks and threads", watched)
    kinds = trial.reported("activity", list[Kind])
    readings = trial.reported("clock", list[tuple[str | None, str]]) or ()
    return Activity(
        frozenset(get_args(Kind) if kinds is None else kinds),
        tuple(Reading(*reading) for reading in readings),
        trial.reported("finishing", int) or 0,
    )
