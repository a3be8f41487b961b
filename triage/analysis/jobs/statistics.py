"""Exact statistics for counts of passing and failing runs."""

from math import comb, exp, lgamma, log

SIGNIFICANCE = 0.01
CONFIDENCE = 0.95


def fisher_p_value(failed: int, runs: int, other_failed: int, other_runs: int) -> float:
    """Return the one-sided p-value of Fisher's exact test that the first side fails more often."""
    failures = failed + other_failed
    ways = sum(
        comb(runs, count) * comb(other_runs, failures - count)
        for count in range(failed, min(runs, failures) + 1)
    )
    return ways / comb(runs + other_runs, failures)


def passes_needed(failed: int, runs: int, most: int = 2000) -> int | None:
    """Return how many passes in a row, after `failed` of `runs`, are significant evidence."""
    counts = range(1, most + 1) if failed else ()
    return next(
        (count for count in counts if fisher_p_value(failed, runs, 0, count) < SIGNIFICANCE), None
    )


def rate_ruled_out(passes: int) -> float:
    """Return the lowest failure rate that this many passes exclude, with 95% confidence."""
    return float(1 - (1 - CONFIDENCE) ** (1 / passes))


def rate_interval(failed: int, runs: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) 95% interval of a failure rate."""
    return _lower_bound(failed, runs), 1 - _lower_bound(runs - failed, runs)


def _lower_bound(count: int, runs: int) -> float:
    low, high = 0.0, 1.0
    for _ in range(40 if count else 0):
        rate = (low + high) / 2
        at_least = sum(_binomial(hits, runs, rate) for hits in range(count, runs + 1))
        low, high = (rate, high) if at_least < (1 - CONFIDENCE) / 2 else (low, rate)
    return low


def _binomial(hits: int, runs: int, rate: float) -> float:
    ways = lgamma(runs + 1) - lgamma(hits + 1) - lgamma(runs - hits + 1)
    return exp(ways + hits * log(rate) + (runs - hits) * log(1 - rate))
