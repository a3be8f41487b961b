"""The values and tolerances in failure messages."""

import unittest
from dataclasses import asdict

import numpy as np
import pytest

from triage.ingest.logs.exceptions.numbers import numbers_in

CASE = unittest.TestCase()


def found(message):
    return {name: value for name, value in asdict(numbers_in(message)).items() if value is not None}


def approx():
    assert 1.5 == pytest.approx(1.0, abs=0.25)  # noqa: SIM300


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (lambda: CASE.assertEqual(3, -4), {"actual": 3, "expected": -4}),
        (lambda: CASE.assertGreater(np.float64(0.5), 2), {"actual": 0.5, "expected": 2}),
        (lambda: CASE.assertEqual([1], [2]), {}),
        (
            lambda: CASE.assertAlmostEqual(1.0, 1.5, places=3),
            {"actual": 1, "expected": 1.5, "absolute_difference": 0.5, "absolute_allowed": 5e-4},
        ),
        (
            lambda: CASE.assertAlmostEqual(1, 4, delta=2),
            {"actual": 1, "expected": 4, "absolute_difference": 3, "absolute_allowed": 2},
        ),
        (
            approx,
            {"actual": 1.5, "expected": 1, "absolute_difference": 0.5, "absolute_allowed": 0.25},
        ),
        (
            lambda: np.testing.assert_allclose([1, 3], [1, 2], rtol=1e-3, atol=1e-4),
            {
                "absolute_difference": 1,
                "absolute_allowed": 1e-4,
                "relative_difference": 0.5,
                "relative_allowed": 1e-3,
            },
        ),
    ],
)
def test_real_messages(check, expected):
    with pytest.raises(AssertionError) as raised:
        check()

    assert found(str(raised.value)) == expected


def test_torchs_scalars_and_a_difference_that_json_cannot_hold():
    message = (
        "Scalars are not close!\n\nExpected 0.0 but got 2.5.\n"
        "Absolute difference: 2.5 (up to 1e-05 allowed)\n"
        "Relative difference: inf (up to 1.3e-06 allowed)\n\nCaused by sample input at index 0: x"
    )

    assert found(message) == {
        "actual": 2.5,
        "expected": 0,
        "sample_index": 0,
        "absolute_difference": 2.5,
        "absolute_allowed": 1e-5,
        "relative_allowed": 1.3e-6,
    }
