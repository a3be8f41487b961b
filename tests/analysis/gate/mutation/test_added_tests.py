"""The gate says whether a new test needs the fix beside it."""

import pytest

from tests.analysis.gate.gates import change_of
from triage.analysis.gate.mutation.check import can_still_fail
from triage.analysis.gate.neighbours import Neighbours
from triage.analysis.gate.policy import NO_CAUSE

FILES = {
    "lib.py": "SEEN = []\n\ndef tiles(n):\n    return n // 64\n",
    "test_a.py": """
        import lib

        def fill():
            lib.SEEN.append(1)

        def test_even():
            assert lib.tiles(128) == 2
    """,
    "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
}
FIX = ("lib.py", "n // 64", "-(-n // 64)")
IDLE = "def test_idle():\n    assert lib.tiles(64) == 1\n\n"
RAGGED = "def test_ragged():\n    assert lib.tiles(65) == 2\n\n"


@pytest.fixture
def said(project, case_for):
    def detail(*edits):
        project.commit(FILES)
        change = change_of(case_for(""), *edits)
        neighbours = Neighbours(change, None)
        assert neighbours.check().passed
        check = can_still_fail(change, None, NO_CAUSE, neighbours)
        assert check.passed
        return check.detail

    return detail


@pytest.mark.thorough
def test_each_new_test_is_run_without_the_product_change(said):
    detail = said(FIX, ("test_b.py", "", f"import lib\n\n{IDLE}{RAGGED}"))
    assert "The new test test_idle passes without the fix too (3 runs)" in detail
    assert "The new test test_ragged does not pass without the fix." in detail


@pytest.mark.thorough
def test_a_new_doctest_is_run_on_the_old_function(said):
    example = ("lib.py", "(n):\n", '(n):\n    """\n    >>> tiles(64)\n    1\n    """\n')
    assert "lib.tiles passes without the fix" in said(FIX, example)


@pytest.mark.thorough
def test_the_fix_may_be_to_test_code(said):
    test = "def test_once():\n    fill(); fill()\n    assert lib.SEEN == [1]\n\n"
    detail = said(
        ("test_a.py", "lib.SEEN.append(1)", "lib.SEEN[:] = [1]"),
        ("test_a.py", "def test_even", f"{test}{IDLE}def test_even"),
    )
    assert "test_once does not pass without" in detail and "test_idle passes without" in detail


def test_nothing_is_said_where_there_is_no_fix(said):
    assert "without the fix" not in said(("test_b.py", "", f"import lib\n\n{IDLE}"))
