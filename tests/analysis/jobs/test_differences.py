"""How the values in a failure's message differ."""

import pytest

from triage.analysis.jobs.differences import differ_otherwise, hours_apart

REVERSED = "assert [3, 2, 1] == [1, 2, 3]"
TICKED = "assert '2028-06-14 12:00:00' == '2028-06-14 12:00:01'"


def test_the_distance_between_two_zones():
    assert hours_apart("'2026-03-04T17:30:01' != '2026-03-04T12:00:00'") == [5.5]


@pytest.mark.parametrize(
    ("logged", "ours", "otherwise"),
    [
        ("assert [1, 3, 2] == [1, 2, 3]", REVERSED, False),
        ("assert [1, 3] == [1, 2, 3]", REVERSED, True),
        ("assert [1, 3, ...] == [1, 2, ...]", REVERSED, False),
        ("", REVERSED, False),
        ("assert '2026-01-02 08:10:07' == '2026-01-02 08:10:10'", TICKED, False),
        ("assert '2026-01-02 08:10:07' == '2026-01-02 13:10:07'", TICKED, True),
        ("assert None == '2026-01-02 13:10:07'", TICKED, True),
        ("assert 1790000000.12 == 1790000000.13", "assert 1790000000.99 == 1790000001.0", False),
        ("assert 3 == 4", "assert 59 == 0", False),
    ],
)
def test_a_provoked_failure_must_differ_as_the_logged_one_did(logged, ours, otherwise):
    assert differ_otherwise(logged, ours) is otherwise
