"""What a failure's text points at."""

import pytest

from triage.analysis.diagnosis.clues import clues_in


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Test took 350.16ms, which exceeds the deadline of 200.00ms.", {"deadline"}),
        ("Unreliable test timings! On an initial run", {"deadline"}),
        ("hypothesis.errors.FlakyFailure: Inconsistent results", {"unreliable"}),
        ("Data generation is extremely slow: Only produced 3 valid examples", {"slow data"}),
        ("assert ['b', 'a'] == ['a', 'b']", {"reordered"}),
        ("Lists differ: [2, 1] != [1, 2]", {"reordered"}),
        (
            "Calls not found.\nExpected: [call(1), call(2)]\n  Actual: [call(2), call(1)]",
            {"reordered"},
        ),
        (
            "assert ['one', 't...'] == ['two', 'o...']\n  At index 0 diff: 'one' != 'two'",
            {"reordered"},
        ),
        (
            "datetime.datetime(2026, 3, 4, 5, 6, 59) != datetime.datetime(2026, 3, 4, 5, 7)",
            {"clock"},
        ),
        ("assert 'a-20260304-050607.log' == 'a-20260304-050608.log'", {"clock"}),
        ("assert 1790000000 == 1790000001", {"clock"}),
        ("assert '2026-03-04' == '2026-03-05'", {"clock", "zone"}),
        ("assert '17:30' == '12:00'", {"zone"}),
        ("ValueError: day is out of range for month", {"clock"}),
        ("assert <Node> is None\n +  where <Node> = <weakref at 0x1; to 'Node'>()", {"collection"}),
        ("ResourceWarning: unclosed file", {"collection"}),
        ("assert ['a', 'c'] == ['a', 'b']\n  At index 1 diff: 'c' != 'b'", set()),
        ("assert '2026-03-04' == '2019-11-23'", set()),
        ("assert '2026-19-39' == 'delivered'", set()),
    ],
)
def test_clues(text, expected):
    assert clues_in(text) == expected
