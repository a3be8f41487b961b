"""A fix for test order must hold in the other order, and twice."""

from tests.analysis.gate.gates import cause_of, change_of
from triage.analysis.gate.other_orders import holds_in_other_orders

FILE = "test_cart.py"
TESTS = """
    import cart

    def test_add():
        cart.ITEMS.append("tea")
        assert cart.ITEMS == ["tea"]

    def test_empty():
        assert cart.ITEMS == []
"""
ADD, EMPTY = f"{FILE}::test_add", f"{FILE}::test_empty"
CLEAN_UP = (FILE, '== ["tea"]\n', '== ["tea"]\n    cart.ITEMS.clear()\n')


def checked(project, case_for, *edits, tests=TESTS):
    project.commit({"cart.py": "ITEMS = []\nSEEN = set()\n", FILE: tests})
    case = case_for(EMPTY)
    cause = cause_of(case, "order-dependence", {"before": (ADD,)}, polluters=(ADD,))
    return holds_in_other_orders(change_of(case, *edits), cause)


def test_a_clean_up_holds_in_one_run(project, case_for):
    result = checked(project, case_for, CLEAN_UP)
    assert result.holds and len(result.runs) == 1


def test_a_patch_that_needs_the_failing_order_is_refused(project, case_for):
    undo = "def test_empty():\n    cart.ITEMS.pop()\n"
    result = checked(project, case_for, (FILE, "def test_empty():\n", undo))
    assert not result.holds and "test_empty failed" in result.detail


def test_a_patch_that_makes_a_polluter_of_the_test_is_refused(project, case_for):
    leak = "    cart.ITEMS.clear()\n    assert cart.ITEMS == []\n    cart.ITEMS = ()\n"
    result = checked(project, case_for, (FILE, "    assert cart.ITEMS == []\n", leak))
    assert not result.holds and "test_add failed" in result.detail


def test_another_fault_that_main_has_too_is_only_disclosed(project, case_for):
    once = "== []\n        assert list(cart.SEEN) == []\n        cart.SEEN.add('tea')\n"
    result = checked(project, case_for, CLEAN_UP, tests=TESTS.replace("== []\n", once))
    assert result.holds and result.detail.endswith("it does so without the patch too.")
