"""A change to shared state may break no later test of the process."""

from dataclasses import replace

import pytest

from tests.analysis.gate.gates import cause_of, change_of
from triage.analysis.gate import neighbour_failures, neighbours, shared_state
from triage.analysis.gate.mutation.subjects import other_subjects
from triage.analysis.gate.neighbours import Neighbours
from triage.analysis.jobs.arms import Arm

FILE = "test_b.py"
POLLUTER, VICTIM = f"{FILE}::test_adds", f"{FILE}::test_lacks"
FILES = {
    "lib.py": "VERBS = {'look'}\n",
    FILE: """
        import lib

        def test_lacks():
            assert "jump" not in lib.VERBS

        def test_adds():
            lib.VERBS.add("jump")
    """,
}
NEEDS_LOOK = "import lib\n\ndef test_looks():\n    assert 'look' in lib.VERBS\n"
WAITS = "import lib, time\n\ndef test_waits():\n    while {!r} not in lib.VERBS: time.sleep(0.1)\n"


def ending(code):
    return FILE, 'add("jump")', f'add("jump")\n    {code}'


EMPTIES, RESTORES = ending("lib.VERBS.clear()"), ending("lib.VERBS.remove('jump')")


@pytest.fixture
def polluted(project, case_for):
    def make(files):
        project.commit(FILES | files)
        case = case_for(VICTIM)
        failing = {"before": (POLLUTER,)}
        return case, cause_of(case, "order-dependence", failing, polluters=(POLLUTER,))

    return make


def checked(case, cause, edit):
    return Neighbours(change_of(case, edit), cause).check()


@pytest.mark.thorough
def test_a_clean_up_may_not_break_a_test_in_another_file(polluted):
    both = polluted({"test_c.py": NEEDS_LOOK})
    check = checked(*both, EMPTIES)
    assert check.passed is False and "test_c.py::test_looks failed" in check.detail
    check = checked(*both, RESTORES)
    assert check.passed and "test_c.py" in check.detail
    # One lists the files, and one runs them.
    assert len(check.runs) == 2


@pytest.mark.thorough
def test_nor_one_that_came_later_only_in_ci(polluted):
    case, cause = polluted({"test_a.py": NEEDS_LOOK})
    order = replace(case.plain, before=(POLLUTER, "test_a.py::test_looks"))
    check = checked(case, replace(cause, as_found=Arm("in CI's order", order)), EMPTIES)
    assert check.passed is False and "in CI's order, test_a.py::test_looks failed" in check.detail


@pytest.mark.thorough
def test_a_test_that_hangs_anyway_is_disclosed(polluted, monkeypatch):
    monkeypatch.setattr(neighbours, "SUITE_SECONDS", 2)
    monkeypatch.setattr(neighbour_failures, "QUICK_SECONDS", 1)
    check = checked(*polluted({"test_a.py": WAITS.format("sing")}), RESTORES)
    assert check.passed and "All that passed in test_b.py still" in check.detail
    assert "Not checked" in check.detail and "test_a.py" in check.detail


@pytest.mark.thorough
def test_a_test_that_hangs_only_with_the_patch_refuses_it(polluted, monkeypatch):
    monkeypatch.setattr(neighbours, "SUITE_SECONDS", 2)
    monkeypatch.setattr(neighbour_failures, "RETRIES", 0)
    check = checked(*polluted({"test_c.py": WAITS.format("look")}), EMPTIES)
    assert check.passed is False and "test_waits" in check.detail


def test_a_polluter_that_fails_anyway_may_gain_only_clean_up(polluted):
    case, cause = polluted({FILE: FILES[FILE].replace('add("jump")', 'add("jump"); assert 0')})
    registered = "adds(request):\n    request.addfinalizer(lib.VERBS.clear)"
    for edit, unjudged in [(("adds():", registered), []), (('add("jump")', "copy()"), [POLLUTER])]:
        near = Neighbours(change_of(case, (FILE, *edit)), cause)
        near.known = dict.fromkeys([POLLUTER, VICTIM])
        assert other_subjects(near.change, cause, near)[1] == unjudged


def test_the_files_that_follow_the_first_are_kept_by_choice(monkeypatch):
    monkeypatch.setattr(shared_state, "MOST_FILES", 3)
    assert shared_state.in_suite_order(["c"], ["z", "a", "c", "b"]) == ("z", "c", "b")
