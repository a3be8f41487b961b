"""A rewritten assertion has its margin measured, however little time there is."""

import pytest

from tests.analysis.gate.gates import change_of
from triage.analysis.gate.mutation import tester
from triage.analysis.gate.mutation.check import can_still_fail
from triage.analysis.gate.neighbours import Neighbours
from triage.analysis.gate.policy import NO_CAUSE


@pytest.mark.thorough
def test_a_slow_test_may_not_widen_its_margin(project, case_for, monkeypatch):
    monkeypatch.setattr("triage.analysis.gate.mutation.comparison.CHEAP_SECONDS", 0)
    monkeypatch.setattr(tester, "FULL", tester.Budget(least=2, most=2, seconds=0))
    test = "import lib\n\ndef test_a():\n    assert abs(lib.mean() - 100) < 2\n"
    project.commit({"lib.py": "def mean():\n    return 100.0\n", "test_a.py": test})
    change = change_of(case_for(""), ("test_a.py", "< 2", "< 20"))
    neighbours = Neighbours(change, None)
    assert neighbours.check().passed
    check = can_still_fail(change, None, NO_CAUSE, neighbours)
    assert check.passed is False and "is off by" in check.detail
