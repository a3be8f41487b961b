"""Summarise the error of a floating-point comparison in a few figures that can be pooled."""

from __future__ import annotations

import cmath
import math
import statistics
import sys
import zlib
from dataclasses import dataclass
from typing import Any

from .operands import PRECISION, rounded

MOST_SAMPLED = 2048
# Stands for an error that no bound covers; JSON has no infinity.
UNBOUNDED = 1e300
Pairs = list[tuple[complex, complex]]


@dataclass(frozen=True)
class Bounds:
    """The relative and absolute tolerance of a comparison."""

    rtol: float = 0.0
    atol: float = 0.0
    # NumPy and PyTorch add the two allowances; math.isclose and pytest.approx take the larger.
    added: bool = True

    def allowed(self, size: float) -> float:
        return self.atol + self.rtol * size if self.added else max(self.atol, self.rtol * size)


@dataclass(frozen=True)
class Formula:
    """A comparison that the test spells out, such as `abs(a - b).max() < limit`."""

    name: str
    measure: float
    limit: float

    @classmethod
    def worst_of(cls, name: str, measures: Any, limits: Any) -> Formula:
        """Return the formula at the element that comes closest to its limit, or furthest over."""
        sample, extremes = _sampled(measures, limits, Bounds())
        pairs = [(_most([m.real]), _most([limit.real])) for m, limit in sample + extremes]
        return cls(name, *max(pairs, key=lambda pair: pair[0] / (pair[1] or 1 / UNBOUNDED)))


def summary(
    actual: Any, expected: Any, formats: set[str], bounds: Bounds, local_formats: set[str]
) -> dict[str, Any]:
    """Summarise one comparison. `local_formats` are those of the test's own variables."""
    sample, extremes = _sampled(actual, expected, bounds)
    finite = [pair for pair in sample if _finite(pair)]
    typical = statistics.median([abs(e) for _, e in finite if e] or [0.0])
    gaps = [(abs(a - e), abs(e)) for a, e in finite + list(filter(_finite, extremes))]
    if any(not _finite(pair) and repr(pair[0]) != repr(pair[1]) for pair in sample + extremes):
        gaps.append((math.inf, typical or 1.0))
    over = [(gap, size) for gap, size in gaps if gap > bounds.allowed(size)]
    dtype = _least_precise(finite, formats, local_formats)
    # Equal pairs would count one piece of evidence many times.
    drifts = [((a - e) / e).real for a, e in set(finite) if e and abs(e) >= typical / 4]
    drifts = [max(-1.0, min(1.0, drift)) for drift in drifts]
    return {
        "dtype": dtype,
        "mixed": len(formats) > 1 or dtype not in formats,
        "rtol": min(bounds.rtol, UNBOUNDED),
        "atol": min(bounds.atol, UNBOUNDED),
        "exceeded": bool(over),
        "out_of_reach": any(
            abs(rounded(value, PRECISION[dtype]) - value) > bounds.allowed(abs(value))
            for pair in finite
            for value in pair
        ),
        "absolute": _most(gap for gap, _ in gaps),
        "relative": _most(gap / size for gap, size in gaps if size),
        "scaled": _most(gap / (max(size, typical) or 1.0) for gap, size in gaps),
        "needed_atol": _most(gap - bounds.added * bounds.rtol * size for gap, size in over),
        "needed_rtol": _most(
            (gap - bounds.added * bounds.atol) / size if size else UNBOUNDED for gap, size in over
        ),
        "typical": typical,
        "largest": _most(size for _, size in gaps),
        "drift_count": len(drifts),
        "drift_sum": sum(drifts),
        "drift_squares": sum(drift * drift for drift in drifts),
        "actual_digest": zlib.crc32(repr([a for a, _ in sample[:64]]).encode()),
        "expected_digest": zlib.crc32(repr([e for _, e in sample[:64]]).encode()),
    }


def formula_summary(
    actual: Any, expected: Any, formats: set[str], formula: Formula, local_formats: set[str]
) -> dict[str, Any]:
    """Summarise a formula, with the absolute bound that it would miss by the same factor."""
    gap = summary(actual, expected, formats, Bounds(), local_formats)["absolute"]
    overshoot = _most([formula.measure / (formula.limit or 1 / UNBOUNDED)])
    bounds = Bounds(atol=gap / overshoot if overshoot else formula.limit)
    return summary(actual, expected, formats, bounds, local_formats) | {
        "exceeded": overshoot >= 1,
        "formula": formula.name,
        "limit": formula.limit,
        "overshoot": overshoot,
    }


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Return the summary of two passes through one comparison."""
    both = dict(first)
    for name, value in second.items():
        if name.startswith("drift_") or name.endswith("_digest"):
            both[name] += value
        elif name == "dtype":
            both[name] = min(first[name], value, key=PRECISION.__getitem__)
        elif isinstance(value, (bool, int, float)):
            both[name] = max(first[name], value)
    return both


def _most(values: Any) -> float:
    most = float(max(values, default=0.0))
    return most if most < UNBOUNDED else UNBOUNDED


def _finite(pair: tuple[complex, complex]) -> bool:
    return cmath.isfinite(pair[0]) and cmath.isfinite(pair[1])


def _sampled(actual: Any, expected: Any, bounds: Bounds) -> tuple[Pairs, Pairs]:
    """Return an even sample of the pairs, and the others that are worst by some measure."""
    if isinstance(actual, list):
        return list(zip(actual, expected)), []
    step = (len(actual) // MOST_SAMPLED) | 1
    sample = list(zip(actual[::step].tolist(), expected[::step].tolist()))
    if step == 1:
        return sample, []
    numpy: Any = sys.modules["numpy"]
    with numpy.errstate(all="ignore"):
        gap, size = abs(actual - expected), abs(expected)
        typical = statistics.median([abs(e) for _, e in sample if e and e == e] or [1.0])
        measures = (
            *(gap, size, gap / size, gap / numpy.maximum(size, typical)),
            *(gap - bounds.rtol * size, (gap - bounds.atol) / size),
            numpy.isnan(actual) != numpy.isnan(expected),
        )
        worst = [numpy.nan_to_num(measure, nan=-1.0).argmax() for measure in measures]
    return sample, list(zip(actual[worst].tolist(), expected[worst].tolist()))


def _least_precise(pairs: Pairs, formats: set[str], local_formats: set[str]) -> str:
    """Return the coarsest format in use. A result widened by `.item()` still shows its own."""
    stated = min(sorted(formats), key=PRECISION.__getitem__)
    for name in ("bfloat16", "float16", "float32"):
        bits = PRECISION[name]
        if bits < PRECISION[stated] and (name in local_formats or name == "float32"):
            for side in zip(*pairs):
                # Whole numbers and short fractions fit any format, so they show nothing.
                telling = any(v.real % 1 and rounded(v, bits * 2 // 3) != v for v in side)
                if (telling or name in local_formats) and all(rounded(v, bits) == v for v in side):
                    return name
    return stated
