"""Read a failure for what it points at, so that the likeliest experiment is tried first."""

import re
from collections.abc import Callable
from typing import Literal

from triage.analysis.diagnosis.case import Case
from triage.analysis.jobs.differences import (
    MOST_CHARACTERS,
    gaps,
    hours_apart,
    is_reordered,
    is_tick_gap,
)

Clue = Literal["deadline", "slow data", "unreliable", "reordered", "clock", "zone", "collection"]


def failure_text(case: Case) -> str:
    """Return the exception, the message and the statements of the failure under investigation."""
    if (failure := case.expected) is None:
        return ""
    lines = [(failure.message or "")[:MOST_CHARACTERS], failure.exception or ""]
    return "\n".join([*lines, *(site.statement for site in failure.sites)])


def _says(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).search


_READS_THE_CLOCK = _says(r"\b(now|utcnow|today|time|time_ns|localtime|gmtime)\(")
# Each row is a sign in the failure, and what it points at.
_SIGNS: tuple[tuple[Callable[[str], object], Clue], ...] = (
    (_says(r"DeadlineExceeded|exceed(s|ed) the deadline|Unreliable test timings"), "deadline"),
    # Hypothesis says this of any failure that it cannot repeat.
    (_says(r"hypothesis\.errors\.Flaky|produces unreliable results"), "unreliable"),
    (_says(r"too_slow|(Data|Input) generation is (extremely )?slow"), "slow data"),
    (is_reordered, "reordered"),
    (_says(r"Calls not found|Awaits not found"), "reordered"),
    (lambda text: any(map(is_tick_gap, gaps(text))), "clock"),
    (_READS_THE_CLOCK, "clock"),
    (_says(r"day .*(out of|must be in) range|(hour|minute|second|month) must be in"), "clock"),
    (hours_apart, "zone"),
    (_says(r"ResourceWarning|Unraisable|ReferenceError|[wW]eak(ref|Set|Key|Value)"), "collection"),
    (_says(r"\bgc\.|refcount|memory_allocated|(\b|_)(a?live|leak(s|ed)?)(\b|_)"), "collection"),
)


def clues_in(text: str) -> set[Clue]:
    """Return what a failure's text points at. A clue orders experiments, and proves nothing."""
    return {clue for shows, clue in _SIGNS if shows(text)}


def clues(case: Case) -> set[Clue]:
    return clues_in(failure_text(case))
