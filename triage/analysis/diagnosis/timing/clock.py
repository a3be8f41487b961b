"""Experiments on the wall clock: a tick between two readings, a coarse clock, and odd dates."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from triage.analysis.diagnosis.activity import Reading, activity_of
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.clues import failure_text
from triage.analysis.diagnosis.timing.settings import Pair, Setting
from triage.analysis.jobs.differences import DAY, HOUR, gaps
from triage.analysis.jobs.trials import Conditions
from triage.base.file_roles import belongs_to_tests

MOST_PLACES = 3
# At each of these the unit changes, and no larger one.
_TICKS = {
    "minute": datetime(2028, 6, 14, 12, 31),
    "hour": datetime(2028, 6, 14, 13),
    "day": datetime(2028, 6, 15),
    "month": datetime(2028, 6, 1),
    "year": datetime(2030, 1, 1),
}
_UNIT_OF_GAP: dict[float, str] = {60: "minute", HOUR: "hour", DAY: "day"}
_ORDINARY = datetime(2028, 6, 14, 12, 30, 20)
# Between them: the ends of a day, week, month and year, a weekend, and a leap day.
_ODD = (
    datetime(2028, 12, 31, 23, 59, 20),
    datetime(2029, 1, 1, 0, 0, 1),
    datetime(2028, 2, 29, 12, 30, 20),
)
_PAST = datetime(2015, 6, 17, 12, 30, 20)
_MONTHS = {1: "January", 2: "February", 6: "June", 12: "December"}


def _set_to(label: str, moment: datetime, reading: int = 1) -> Setting:
    return Setting(label, "clock", {"at": moment.isoformat(), "reading": reading})


def _on(moment: datetime) -> Setting:
    label = f"at {moment:%H:%M} on {moment.day} {_MONTHS[moment.month]} {moment.year}"
    return _set_to(label, moment + timedelta(milliseconds=1))


def _tick(unit: str, reading: int) -> Pair:
    """Have the unit change just after a reading, or else just before it."""
    failing = f"when the {unit} changes between two readings of the clock"
    control = f"when they fall within one {unit}"
    if unit == "second":
        return Pair(
            Setting(failing, "clock", {"fraction": 0.999999, "reading": reading}),
            Setting(control, "clock", {"fraction": 0.001, "reading": reading}),
            harsh=reading > 1,
        )
    tick = _TICKS[unit]
    return Pair(
        _set_to(failing, tick - timedelta(microseconds=1), reading),
        _set_to(control, tick + timedelta(milliseconds=1), reading),
        check=_set_to(f"shortly before the {unit} changes", tick - timedelta(seconds=30)),
        harsh=reading > 1 or unit != "day",
    )


def is_tick(options: Mapping[str, Any]) -> bool:
    """Whether these options of the instrument put a reading just before a tick."""
    return str(options.get("at", options.get("fraction"))).endswith(".999999")


def splits_one_call(readings: Sequence[Reading], number: int) -> bool:
    """Whether the product makes this reading and the next in one call of the test's."""
    pair = readings[number - 1 : number + 1]
    in_product = not any(belongs_to_tests(reading.file or "") for reading in pair)
    return in_product and len({reading.call for reading in pair}) == 1


def _ticks(case: Case, readings: Sequence[Reading]) -> Iterator[Pair]:
    numbers = sorted(range(1, len(readings)), key=lambda number: splits_one_call(readings, number))
    shown = {_UNIT_OF_GAP.get(gap) for gap in gaps(failure_text(case))}
    for unit in sorted(("second", *_TICKS), key=lambda unit: unit not in shown):
        # A year's tick is also that of every other unit.
        thorough = unit in ("second", "day", "year") or unit in shown
        yield from (_tick(unit, number) for number in numbers[: MOST_PLACES if thorough else 1])


def pairs(case: Case, conditions: Conditions) -> Iterator[Pair]:
    readings = activity_of(case, conditions).readings
    if not readings:
        return
    yield from _ticks(case, readings)
    if len(readings) > 1:
        yield Pair(
            Setting("when the clock stands still between two readings", "clock", {"hold": 0.25}),
            Setting("when a second passes between them", "clock", {"step": 1}),
        )
    yield from (Pair(_on(moment), _on(_ORDINARY)) for moment in _ODD)
    yield Pair(
        Setting("when the clock shows a whole second", "clock", {"fraction": 0, "reading": 1}),
        Setting("when it shows a fraction too", "clock", {"fraction": 0.001, "reading": 1}),
    )
    for moment in (_ORDINARY, _PAST):
        yield Pair(Setting("at the present time"), _on(moment))
