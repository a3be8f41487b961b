import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.analysis.jobs.statistics import (
    fisher_p_value,
    passes_needed,
    rate_interval,
    rate_ruled_out,
)


def test_fishers_tea_tasting_figures():
    assert fisher_p_value(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert fisher_p_value(3, 4, 1, 4) == pytest.approx(17 / 70)


def test_rarer_failures_need_more_passes():
    assert [passes_needed(*seen) for seen in [(13, 13), (4, 4), (8, 40), (0, 40)]] == [
        2,
        5,
        29,
        None,
    ]


def test_intervals_are_the_exact_ones():
    assert rate_interval(0, 10) == pytest.approx((0, 1 - 0.025**0.1))
    assert rate_interval(5, 10) == pytest.approx((0.1871, 0.8129), abs=1e-4)
    assert rate_ruled_out(300) == pytest.approx(0.01, abs=1e-4)


@given(st.integers(1, 60), st.integers(0, 60))
def test_the_needed_passes_are_just_enough(failed, passed):
    needed = passes_needed(failed, failed + passed, most=10_000)
    assert fisher_p_value(failed, failed + passed, 0, needed) < 0.01
    assert fisher_p_value(failed, failed + passed, 0, needed - 1) >= 0.01
