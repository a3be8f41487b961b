"""Mutants expose a weakened test, and let an honest rewrite through."""

import pytest

from tests.analysis.gate.gates import cause_of, change_of
from triage.analysis.causes.table import policy_for
from triage.analysis.diagnosis.findings import Rounding
from triage.analysis.gate.mutation.check import can_still_fail
from triage.analysis.gate.neighbours import Neighbours

FILE, TEST, POLLUTER = "test_a.py", "test_a.py::test_it", "test_a.py::test_first"


def checked(case, cause, *edits):
    change = change_of(case, *((FILE, *edit) if len(edit) == 2 else edit for edit in edits))
    neighbours = Neighbours(change, cause)
    if cause.polluters:
        neighbours.check()
    return can_still_fail(change, cause, policy_for(cause), neighbours)


def assert_accepted(*arguments):
    check = checked(*arguments)
    assert check.passed, check.detail


def assert_refused(words, *arguments):
    check = checked(*arguments)
    assert check.passed is False and words in check.detail, check.detail


def polluted(project, case_for, lib, tests):
    project.commit({"lib.py": lib, FILE: tests})
    case = case_for(TEST)
    return case, cause_of(
        case, "order-dependence", {"before": (POLLUTER,)}, {}, polluters=(POLLUTER,)
    )


@pytest.mark.thorough
def test_an_order_may_be_overlooked_but_no_element(project, case_for):
    lib = "import random\n\ndef names():\n    return list(random.sample(['a', 'b'], 2))\n"
    project.commit(
        {
            "lib.py": lib,
            FILE: "import lib\n\ndef test_it():\n    assert lib.names() == ['a', 'b']\n",
        }
    )
    case = case_for(TEST)
    cause = cause_of(case, "randomness", runs=4)
    assert_accepted(case, cause, ("lib.names()", "sorted(lib.names())"))
    subset = ("lib.names() == ['a', 'b']", "{'a', 'b'} <= set(lib.names())")
    assert_refused("an extra element", case, cause, subset)


@pytest.mark.thorough
def test_a_victim_may_not_set_the_default_that_it_checks_nor_a_polluter_be_gutted(
    project, case_for
):
    lib = "mode = 'exact'\n\ndef use(name):\n    global mode\n    mode = name\n"
    tests = """
        import lib

        def test_first():
            lib.use('fast')
            assert lib.mode == 'fast'

        def test_it():
            assert lib.mode == 'exact'
    """
    both = polluted(project, case_for, lib, tests)
    assert_refused("`'exact'` becomes", *both, ("it():\n", "it():\n    lib.use('exact')\n"))
    gutted = ("use('fast')\n    assert lib.mode == 'fast'", "use('exact')\n    assert lib.mode")
    assert_refused("the old test_first fails", *both, gutted)


@pytest.mark.thorough
def test_a_counter_may_be_reset_or_read_twice(project, case_for):
    lib = "calls = 0\n\ndef work():\n    global calls\n    calls += 1\n"
    tests = """
        import lib

        def test_first():
            lib.work()

        def test_it():
            lib.work()
            assert lib.calls == 1
    """
    both = polluted(project, case_for, lib, tests)
    assert_accepted(*both, ("it():\n", "it():\n    lib.calls = 0\n"))
    assert_accepted(*both, ("it():\n", "it():\n    start = lib.calls\n"), ("== 1", "== start + 1"))


def test_a_cache_may_be_turned_off_but_no_stand_in_feed_the_assertion(project, case_for):
    lib = """
        import pathlib

        built = []

        def build(text, cache=True):
            stored = pathlib.Path.home() / "built"
            if cache and stored.exists():
                return stored.read_text()
            built.append(text)
            if cache:
                stored.write_text(text.upper())
            return text.upper()

        def model():
            return "ab"
    """
    test = """
        import lib

        def test_it():
            assert lib.build(lib.model()) == "AB"
            assert lib.built == ["ab"]
    """
    project.commit({"lib.py": lib, FILE: test})
    case = case_for(TEST)
    cause = cause_of(case, "stale-cache", {"warm_runs": 1}, {})
    assert_accepted(case, cause, ("model())", "model(), cache=False)"))
    # The first assertion still kills every mutant of the model; the one that failed kills none.
    stand_in = "    lib.built.clear()\n    lib.build('ab', cache=False)\n    assert lib.built"
    assert_refused("used to catch it", case, cause, ("    assert lib.built", stand_in))


@pytest.mark.thorough
def test_a_baseline_may_move_but_its_margin_not_grow(project, case_for):
    test = "import lib\n\ndef test_it():\n    assert abs(lib.cost() - 1010) <= 15\n"
    good = project.commit({"lib.py": "def cost():\n    return 1000.0\n", FILE: test})
    project.commit(edits=[("lib.py", "1000", "1040")])
    case = case_for(TEST)
    cause = cause_of(case, "outdated-expectation", good=good)
    assert_accepted(case, cause, ("1010", "1040"))
    assert_refused("is off by", case, cause, ("15", "45"))


@pytest.mark.thorough
def test_a_margin_may_not_grow_outside_the_test_either(project, case_for):
    test = "import lib\n\ndef test_it():\n    assert abs(lib.cost() - 100) <= lib.slack()\n"
    lib = "def cost():\n    return 100.0\n\ndef slack():\n    return int(open('s.txt').read())\n"
    good = project.commit({"lib.py": lib, "s.txt": "1", FILE: test})
    project.commit(edits=[("lib.py", "100", "104")])
    case = case_for(TEST)
    cause = cause_of(case, "outdated-expectation", good=good)
    assert_refused("the old test_it fails", case, cause, ("s.txt", "1", "25"))


@pytest.mark.thorough
def test_rounding_excuses_no_more_than_its_own_size(project, case_for):
    test = "import lib\n\ndef test_it():\n    assert abs(lib.total() - 1) <= 1e-7\n"
    good = project.commit({"lib.py": "def total():\n    return 1.0\n", FILE: test})
    project.commit(edits=[("lib.py", "1.0", "1.0000002")])
    case = case_for(TEST)
    rounding = Rounding(True, "float32", "absolute", 2e-7, 1e-7, 1e-6, 1, "")
    cause = cause_of(case, "tolerance", good=good, rounding=rounding)
    assert_accepted(case, cause, ("1e-7", "8e-7"))
    assert_refused("is off by", case, cause, ("1e-7", "1e-5"))


def test_the_input_that_shows_a_regression_may_not_be_avoided(project, case_for):
    test = "import lib\n\ndef test_it():\n    assert lib.pairs(5) == 3\n"
    good = project.commit({"lib.py": "def pairs(n):\n    return -(-n // 2)\n", FILE: test})
    project.commit(edits=[("lib.py", "-(-n // 2)", "n // 2")])
    case = case_for(TEST)
    cause, fix = cause_of(case, "regression", good=good), ("lib.py", "n // 2", "(n + 1) // 2")
    assert_accepted(case, cause, fix)
    assert_refused("catches the regression", case, cause, fix, ("(5)", "(6)"))


@pytest.mark.thorough
def test_the_code_that_a_variable_selects_may_not_be_avoided(project, case_for):
    lib = "import os\n\ndef one():\n    if os.getenv('FAST'):\n        return 0\n    return 1\n"
    project.commit({"lib.py": lib, FILE: "import lib\n\ndef test_it():\n    assert lib.one()\n"})
    case = case_for(TEST, variables={"FAST": "1"})
    cause = cause_of(case, "environment", {}, {"variables": {}}, variables=("FAST",))
    unset = ("it():\n", "it(monkeypatch):\n    monkeypatch.delenv('FAST', False)\n")
    assert_refused("the code that FAST selects", case, cause, unset)


@pytest.mark.thorough
def test_a_test_that_never_passed_is_judged_by_the_value_that_it_fails_on(project, case_for):
    test = "import lib\n\ndef test_it():\n    assert lib.name() == 'add'\n"
    project.commit({"lib.py": "def name():\n    return 'aten.add'\n", FILE: test})
    case = case_for(TEST)
    cause = cause_of(case, "unknown")
    assert_accepted(case, cause, ("'add'", "'aten.add'"))
    assert_refused("the old test_it fails", case, cause, ("'add'", "lib.name()"))


@pytest.mark.thorough
def test_a_test_without_project_code_is_judged_by_its_values(project, case_for):
    tests = """
        import os

        def test_first():
            os.environ["MODE"] = "fast"

        def test_it():
            assert os.path.expandvars("$MODE") == "$MODE"
    """
    both = polluted(project, case_for, "", tests)
    assert_accepted(*both, ("it():\n", "it():\n    os.environ.pop('MODE', None)\n"))
    assert_refused("`os.path.expandvars()`", *both, (' == "$MODE"', ""))


@pytest.mark.thorough
def test_a_test_without_assertions_must_still_let_an_error_through(project, case_for):
    lib = """
        NAMES = {}

        def define(name):
            if name in NAMES:
                raise KeyError(name)
            NAMES[name] = 1
    """
    tests = """
        import lib

        def test_first():
            lib.define('a')

        def test_it():
            lib.define('a')
    """
    both = polluted(project, case_for, lib, tests)
    old = "it():\n    lib.define('a')"
    assert_accepted(*both, (old, "it():\n    lib.define('b')"))
    swallowed = "it():\n    try:\n        lib.define('a')\n    except Exception:\n        pass"
    assert_refused("the old test_it fails", *both, (old, swallowed))


def test_a_clean_up_is_accepted_in_few_runs_even_in_a_test_that_checks_nothing(project, case_for):
    lib = "NAMES = []\n\ndef names():\n    return list(NAMES)\n"
    tests = """
        import lib

        def test_first():
            lib.NAMES.append('a')

        def test_it():
            assert lib.names() == []
    """
    case, cause = polluted(project, case_for, lib, tests)
    check = checked(case, cause, ("('a')\n", "('a')\n    lib.NAMES.clear()\n"))
    assert check.passed and len(check.runs) <= 3
    assert "test_first keeps its statements and gains only clean-up, so no fault" in check.detail


@pytest.mark.thorough
def test_a_victim_may_not_empty_what_it_asserts_to_start_empty(project, case_for):
    lib = "NAMES = []\n\ndef names():\n    return list(NAMES)\n"
    tests = "import lib\n\ndef test_first():\n    lib.NAMES.append('a')\n\n"
    both = polluted(project, case_for, lib, f"{tests}def test_it():\n    assert not lib.names()\n")
    assert_refused("`[]` becomes", *both, ("it():\n", "it():\n    lib.NAMES.clear()\n"))


@pytest.mark.thorough
def test_a_reset_before_every_test_gets_a_few_faults_and_may_not_supply_the_value(
    project, case_for
):
    lib = "NAMES = []\nsize = 8\n\ndef room():\n    return size - len(NAMES)\n"
    tests = """
        import lib

        def test_first():
            lib.NAMES.append('a')
            assert lib.room() == 7

        def test_it():
            assert lib.room() == 8
    """
    both = polluted(project, case_for, lib, tests)
    fixture = "import lib, pytest\n@pytest.fixture(autouse=True)\ndef fresh():\n    "
    reset = f"{fixture}lib.NAMES.clear()\n"
    check = checked(*both, ("conftest.py", "", reset))
    assert check.passed and len(check.runs) <= 14, check
    assert_refused("`8` becomes", *both, ("conftest.py", "", f"{reset}    lib.size = 8\n"))
