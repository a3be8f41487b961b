import pytest

from tests.analysis.gate.static.specimens import patched_by
from triage.analysis.causes.table import policy_for
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.static import weakens_nothing
from triage.analysis.jobs.arms import Arm

pytestmark = pytest.mark.thorough

TEST = """
    import numpy as np


    def test_sums():
        table = np.random.default_rng(1).random((4, 3000), dtype=np.float32)
        exact = table.astype(np.float64).sum(axis=1)
        np.testing.assert_allclose(table.cumsum(axis=1)[:, -1], exact, rtol=1e-8)
"""


def test_the_failing_tolerance_may_grow_only_as_far_as_the_error(project, case_for):
    project.commit({"test_sums.py": TEST})
    case = case_for("test_sums.py::test_sums")
    cause = Cause("tolerance", *case.compare(Arm("alone", case.plain)))
    measured, guessed = (
        weakens_nothing(
            case, cause, policy_for(cause), *patched_by(case, [("test_sums.py", "1e-8", bound)])
        )
        for bound in ("3e-6", "1e-2")
    )
    assert measured.passed, measured.detail
    assert guessed.passed is False
    assert guessed.detail.startswith("Loosened tolerance at test_sums.py:7")


def test_a_later_tolerance_may_grow_only_if_it_fails_too(project, case_for):
    later = "        np.testing.assert_allclose(table.cumsum(1)[:, -1], exact, rtol=2e-8)\n"
    passing = "        np.testing.assert_allclose(table.sum(axis=1), exact, rtol=5e-7)\n"
    project.commit({"test_sums.py": TEST + later + passing})
    case = case_for("test_sums.py::test_sums")
    cause = Cause("tolerance", *case.compare(Arm("alone", case.plain)))
    needed = [("test_sums.py", old, "3e-6") for old in ("1e-8", "2e-8")]
    assert weakens_nothing(case, cause, policy_for(cause), *patched_by(case, needed)).passed
    needless = [*needed, ("test_sums.py", "5e-7", "6e-7")]
    check = weakens_nothing(case, cause, policy_for(cause), *patched_by(case, needless))
    assert check.passed is False and "never failed" in check.detail
