"""Where things go in a chart. Horizontal places are percentages, so that text keeps its size."""

from dataclasses import dataclass
from datetime import date
from math import ceil, floor, log10

from triage.web.views.trends import Figures

HEIGHT = 160
MOST_LABELS = 5
_BAR_SHARE = 0.72


@dataclass(frozen=True)
class Bar:
    series: int
    x: float
    y: float
    width: float
    height: float
    title: str


@dataclass(frozen=True)
class Plot:
    # (place, text) along each axis.
    levels: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    bars: list[Bar]
    # The points of each series.
    lines: list[str]


def number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def label(text: str) -> str:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        return text
    return f"{day.day} {day:%b}"


def levels_for(highest: float, whole: bool) -> list[float]:
    """Round steps from zero to at least `highest`."""
    rough = max(highest / 4, 1 if whole else 0.01)
    power = 10 ** floor(log10(rough))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
    return [index * step for index in range(max(ceil(highest / step), 1) + 1)]


def plot(figures: Figures) -> Plot:
    values = [value for series in figures.series.values() for value in series]
    levels = levels_for(max(values), all(value == int(value) for value in values))
    slots = len(figures.labels)
    slot = 100 / slots
    width = slot * _BAR_SHARE / len(figures.series)

    def middle(index: int) -> float:
        return round((index + 0.5) * slot, 2)

    def y(value: float) -> float:
        return round(HEIGHT * (1 - value / levels[-1]), 1)

    bars = [
        Bar(
            place,
            round(middle(index) - slot * _BAR_SHARE / 2 + place * width, 2),
            min(y(value), HEIGHT - 1),
            round(width * 0.94, 2),
            max(round(HEIGHT - y(value), 1), 1),
            f"{label(figures.labels[index])}, {name}: {number(value)}",
        )
        for place, (name, series) in enumerate(figures.series.items())
        for index, value in enumerate(series)
        if value
    ]
    lines = [
        " ".join(f"{middle(index)},{y(value)}" for index, value in enumerate(series))
        for series in figures.series.values()
    ]
    labelled = range(slots - 1, -1, -ceil(slots / MOST_LABELS))
    return Plot(
        [(y(level), number(level)) for level in levels],
        [(middle(index), label(figures.labels[index])) for index in labelled],
        bars,
        lines,
    )
