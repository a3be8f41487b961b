"""Read a failure for what it points at, so that the likeliest experiment is tried first."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import combinations
from typing import Literal

from triage.analysis.diagnosis.case import Case

Clue = Literal["deadline", "slow data", "reordered", "clock", "zone", "collection"]

HOUR, DAY = 3600, 86400
_MOST_CHARACTERS, _MOST_TIMES = 4000, 8
_CONSTRUCTED = re.compile(r"[dD]ate(?:time)?\((\d{4}(?:, \d{1,6}){2,6})")
_WRITTEN = re.compile(
    r"(?<!\d)([12]\d{3})[-/]?([01]\d)[-/]?([0-3]\d)(?:[ T_-]?(\d\d):?(\d\d)(?::?(\d\d))?)?(?!\d)"
)
_TIME_OF_DAY = re.compile(r"(?<![\d:+-])(\d\d):(\d\d)(?::(\d\d))?(?![\d:])")
_EPOCH = re.compile(r"(?<![\d.])([12]\d{9})(?:\d{3}|\.\d+)?(?!\d)")
_SIDES = (
    re.compile(r"(?m)^(?:.*?(?:assert|differ:) )?(.+?) [=!]= (.+)"),
    re.compile(r"Expected: (.+)\s+Actual: (.+)"),
)


def failure_text(case: Case) -> str:
    """Return the exception, the message and the statements of the failure under investigation."""
    if (failure := case.expected) is None:
        return ""
    lines = [(failure.message or "")[:_MOST_CHARACTERS], failure.exception or ""]
    return "\n".join([*lines, *(site.statement for site in failure.sites)])


def _times(text: str) -> Iterator[float]:
    """Yield the dates and times in a text, in seconds."""
    fields = [found.split(", ") for found in _CONSTRUCTED.findall(text)] + _WRITTEN.findall(text)
    fields = fields or [("2000", "1", "1", *found) for found in _TIME_OF_DAY.findall(text)]
    for parts in fields:
        with suppress(ValueError):
            year, month, day, hour, minute, second = [int(p or 0) for p in (*parts, 0, 0, 0)][:6]
            yield datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    yield from map(float, _EPOCH.findall(text))


def gaps(text: str) -> list[float]:
    """Return how many seconds apart the times in a text are, for each two that differ."""
    times = list(dict.fromkeys(_times(text)))[:_MOST_TIMES]
    return [abs(first - second) for first, second in combinations(times, 2)]


def hours_apart(text: str) -> list[float]:
    """Return those gaps, in hours, that two time zones could account for."""
    near = [gap for gap in gaps(text) if HOUR - 2 <= gap <= DAY and (gap + 2) % (HOUR / 2) <= 4]
    return [round(2 * gap / HOUR) / 2 for gap in near]


def _is_reordered(text: str) -> bool:
    for found in filter(None, (pattern.search(text) for pattern in _SIDES)):
        left, right = (re.findall(r"\w+", side) for side in found.groups())
        if left != right and sorted(left) == sorted(right):
            return True
    # Where the sides are cut short, all that shows is that they are equally long.
    shortened = re.search(r"\.\.\.|\[\d+ chars\]", text.partition("\n")[0])
    differs = re.search(r"At index \d+ diff|First differing element", text)
    return bool(shortened and differs and not re.search(r"contains \w+ (more|additional)", text))


def _says(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).search


_READS_THE_CLOCK = _says(r"\b(now|utcnow|today|time|time_ns|localtime|gmtime)\(")
# Each row is a sign in the failure, and what it points at.
_SIGNS: tuple[tuple[Callable[[str], object], Clue], ...] = (
    (_says(r"DeadlineExceeded|exceed(s|ed) the deadline|Unreliable test timings"), "deadline"),
    (_says(r"hypothesis\.errors\.Flaky"), "deadline"),
    (_says(r"too_slow|(Data|Input) generation is (extremely )?slow"), "slow data"),
    (_is_reordered, "reordered"),
    (_says(r"Calls not found|Awaits not found"), "reordered"),
    (lambda text: any(gap <= 60 or gap in (HOUR, DAY) for gap in gaps(text)), "clock"),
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
