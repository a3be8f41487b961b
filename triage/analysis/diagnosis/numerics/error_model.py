"""Estimate how much error rounding explains, erring towards calling an error unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

from triage.analysis.diagnosis.findings import BoundKind
from triage.analysis.diagnosis.numerics.samples import Sample

# Half the gap between 1 and the next number.
UNIT = {"float64": 2**-53, "float32": 2**-24, "tf32": 2**-11, "float16": 2**-11, "bfloat16": 2**-8}
# So far past the limit, no further input can change the answer.
HOPELESS = 100
# A repaired bound stays within this many times the worst error.
MOST_SLACK = 4
LEAST_DRIFT_SAMPLES = 8


def units_allowed(dtype: str, terms: int) -> float:
    """Return how many units of roundoff a result of `terms` terms may be off.

    `terms` is 0 if the test's data does not show how many there are.
    """
    if dtype == "float64":
        # There is room for the worst case, in which every rounding goes the same way.
        return min(max(terms, 4096), 2**20)
    if dtype == "float32":
        # Independent roundings add up as a random walk.
        return min(3 * sqrt(max(terms, 1024) if terms else 4096), 1024)
    # Kernels accumulate these in float32, and each further unit could hide a bug.
    return min(max(sqrt(terms), 8), 32) if dtype == "float16" else 8


@dataclass(frozen=True)
class MeasuredComparison:
    """One comparison over all the inputs, the test's own first.

    Where the test spells out a formula, bounds and errors are in that formula's units.
    """

    samples: tuple[Sample, ...]

    @classmethod
    def of(cls, series: Sequence[Sample]) -> "MeasuredComparison":
        """Gather a series, dropping other inputs if the expected values suit one seed only."""
        own, others = series[0], series[1:]
        far = HOPELESS * cls((own,)).relative_limit
        tied = all(s.expected_digest == own.expected_digest and s.scaled > far for s in others)
        return cls((own,) if tied else tuple(series))

    @property
    def own(self) -> Sample:
        return self.samples[0]

    @property
    def relative_limit(self) -> float:
        return UNIT[self.own.dtype] * units_allowed(self.own.dtype, self.own.terms)

    @property
    def scaled(self) -> float:
        """The worst error, not blown up where the terms of a result cancel."""
        typical = fmean(sample.typical for sample in self.samples) or 1.0
        return max(min(sample.scaled, sample.absolute / typical) for sample in self.samples)

    @property
    def drift(self) -> float | None:
        """The mean relative error, if the results lean one way as rounding does not."""
        count = sum(sample.drift_count for sample in self.samples)
        if count < LEAST_DRIFT_SAMPLES or self.own.dtype == "float64":
            return None
        mean = sum(sample.drift_sum for sample in self.samples) / count
        squares = sum(sample.drift_squares for sample in self.samples) / count
        spread = sqrt(max(squares - mean * mean, 0))
        # One rounded constant can shift every result by up to a unit.
        least = UNIT[self.own.dtype] * (4 if self.own.dtype == "float32" else 0.9)
        return mean if abs(mean) > max(least, 0.7 * spread, 5 * spread / sqrt(count)) else None

    @property
    def explained(self) -> bool:
        return self.scaled <= self.relative_limit and self.drift is None

    def bound(self, kind: BoundKind) -> float:
        """Return the bound that the test applies."""
        if self.own.formula:
            return self.own.limit
        return self.own.rtol if kind == "relative" else self.own.atol

    def worst(self, kind: BoundKind) -> float:
        """Return the worst error over all inputs."""
        if self.own.formula:
            return self.own.limit * max(sample.overshoot for sample in self.samples)
        return max(s.relative if kind == "relative" else s.absolute for s in self.samples)

    def needed(self, kind: BoundKind) -> float:
        """Return the least bound that passes every input, the other bound unchanged."""
        if self.own.formula:
            return self.worst(kind)
        return max(s.needed_rtol if kind == "relative" else s.needed_atol for s in self.samples)

    def limit(self, kind: BoundKind) -> float:
        """Return the most error that rounding explains."""
        if self.own.formula:
            return self.worst(kind) * self.relative_limit / (self.scaled or self.relative_limit)
        largest = max(sample.largest for sample in self.samples) or 1.0
        return self.relative_limit * (1 if kind == "relative" else largest)

    def ceiling(self, kind: BoundKind) -> float:
        """Return the loosest bound that the measurements support."""
        return min(MOST_SLACK * self.worst(kind), self.limit(kind))

    @property
    def kinds(self) -> tuple[BoundKind, ...]:
        """The bounds that could cover the error, the one to prefer first."""
        if self.own.idiom in ("formula", "places", "decimal"):
            return ("absolute",)
        order: tuple[BoundKind, ...] = ("relative", "absolute")
        if self.own.atol > self.own.rtol * self.own.largest:
            order = order[::-1]
        within = tuple(kind for kind in order if self.needed(kind) <= self.limit(kind))
        return within or order[:1]
