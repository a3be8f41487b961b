"""Read from a failure's message how two compared values differ: in order, or as times."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import combinations, product

HOUR, DAY = 3600, 86400
MOST_CHARACTERS = 4000
_MOST_TIMES = 8
_ZONE_STEP = HOUR / 4
_CONSTRUCTED = re.compile(r"[dD]ate(?:time)?\((\d{4}(?:, \d{1,6}){2,6})")
_WRITTEN = re.compile(
    r"(?<!\d)([12]\d{3})[-/]?([01]\d)[-/]?([0-3]\d)(?:[ T_-]?(\d\d):?(\d\d)(?::?(\d\d))?)?(?!\d)"
)
_TIME_OF_DAY = re.compile(r"(?<![\d:+-])(\d\d):(\d\d)(?::(\d\d))?(?![\d:])")
_EPOCH = re.compile(r"(?<![\d.])([12]\d{9})(?:\d{3}|\.\d+)?(?!\d)")
_SIDES = (
    re.compile(r"Expected: (.+)\s+Actual: (.+)"),
    re.compile(r"(?m)^(?:.*?(?:assert|differ:) )?(.+?) [=!]= (.+)"),
)
_SHORTENED = re.compile(r"\.\.\.|\[\d+ chars\]")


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


def is_tick_gap(seconds: float) -> bool:
    """Whether a tick of the clock between two readings could account for the gap."""
    return seconds <= 60 or seconds in (HOUR, DAY)


def _is_zone_gap(seconds: float) -> bool:
    return HOUR - 2 <= seconds <= DAY and (seconds + 2) % _ZONE_STEP <= 4


def hours_apart(text: str) -> list[float]:
    """Return those gaps in a text, in hours, that two time zones could account for."""
    return [round(gap / _ZONE_STEP) * _ZONE_STEP / HOUR for gap in gaps(text) if _is_zone_gap(gap)]


def _sides(text: str) -> tuple[str, str] | None:
    """Return the two values that a failed comparison printed, unless either is cut short."""
    found = next(filter(None, (pattern.search(text[:MOST_CHARACTERS]) for pattern in _SIDES)), None)
    return (found[1], found[2]) if found and not _SHORTENED.search(found[0]) else None


def _ways_to_differ(left: str, right: str) -> set[str]:
    first, second = (re.findall(r"\w+", side) for side in (left, right))
    apart = [abs(one - other) for one, other in product(_times(left), _times(right))]
    shown = {
        "order": first != second and sorted(first) == sorted(second),
        "tick": any(map(is_tick_gap, apart)),
        "zone": any(map(_is_zone_gap, apart)),
    }
    return {way for way, is_shown in shown.items() if is_shown}


def is_reordered(text: str) -> bool:
    """Whether the compared values may be the same items in another order."""
    if sides := _sides(text):
        return "order" in _ways_to_differ(*sides)
    # Where the sides are cut short, all that shows is that they are equally long.
    differs = re.search(r"At index \d+ diff|First differing element", text)
    return bool(differs and not re.search(r"contains \w+ (more|additional)", text))


def differ_otherwise(logged: str, ours: str) -> bool:
    """Whether our values differ in order, by a tick or by a zone, and the logged ones do not."""
    logged_sides, our_sides = _sides(logged), _sides(ours)
    if logged_sides is None or our_sides is None:
        return False
    ways = _ways_to_differ(*our_sides)
    return bool(ways) and ways.isdisjoint(_ways_to_differ(*logged_sides))
