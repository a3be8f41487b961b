"""What passed before a patch must pass after it."""

from dataclasses import replace

import pytest

from tests.analysis.gate.gates import change_of
from triage.analysis.gate.neighbours import Neighbours
from triage.analysis.gate.reachable_tests import reachable_tests

FILES = {
    "sizes/__init__.py": "from sizes.padding import pad\n",
    "sizes/padding.py": "def pad(size):\n    return size + size % 2\n",
    "test/test_even.py": "import sizes\n\ndef test_even():\n    assert sizes.pad(2) == 2\n",
    "test/test_odd.py": """
        import random

        from sizes import pad

        def test_odd():
            assert pad(3) == 4

        def test_broken():
            assert pad(0) == 1

        def test_unsteady():
            assert random.random() > 0.8
    """,
    "test/test_far.py": "def test_far():\n    assert 'costs.csv'\n",
    "costs.csv": "1\n",
}


@pytest.fixture
def case(project, case_for):
    project.commit(FILES)
    return case_for("")


def checked(case, *edits):
    return Neighbours(change_of(case, *edits), None).check()


def test_tests_are_reached_through_imports_and_file_names(case):
    through_package = reachable_tests(change_of(case, ("sizes/padding.py", "2", "3")))
    assert sorted(through_package) == ["test/test_even.py", "test/test_odd.py"]
    assert reachable_tests(change_of(case, ("costs.csv", "1", "2"))) == ["test/test_far.py"]


@pytest.mark.thorough
def test_a_neighbour_may_not_break_be_skipped_or_go(case):
    skip = "import pytest\n@pytest.mark.skip\ndef test_odd"
    for edit, words in [
        (("sizes/padding.py", " + size % 2", ""), "test_odd failed at test/test_odd.py:6"),
        (("test/test_odd.py", "def test_odd", skip), "test_odd was skipped"),
        (("test/test_odd.py", "def test_odd", "def odd"), "test_odd no longer runs"),
    ]:
        check = checked(case, edit)
        assert check.passed is False and words in check.detail
        assert "test_broken" not in check.detail


@pytest.mark.thorough
def test_an_unsteady_neighbour_is_retried_and_disclosed(case):
    # One more draw gives the neighbour a number that fails under the first seed only.
    check = checked(case, ("test/test_odd.py", "== 4", "== 4 + 0 * random.random()"))
    assert check.passed and "test_unsteady is unsteady" in check.detail


@pytest.mark.thorough
def test_an_interpreter_that_cannot_import_the_file_is_a_gap(project, case_for, tmp_path):
    test = "import sys\nassert 'other' not in sys.executable\n\ndef test_a():\n    assert 1\n"
    project.commit({"test_a.py": test})
    case = case_for("")
    (main,) = case.job_config.interpreters
    venv = tmp_path / "other"
    venv.symlink_to(main.path.removesuffix(f"/bin/{main.path.rpartition('/')[2]}"))
    other = replace(
        main, path=f"{venv}/bin/python", version="3.0", folders=(*main.folders, str(venv))
    )
    job_config = replace(case.job_config, interpreters=(main, other))
    case.job_client.job_config = job_config
    check = checked(replace(case, job_config=job_config), ("test_a.py", "assert 1", "assert 2"))
    assert check.passed and "Not checked: on Python 3.0, even without the patch" in check.detail


@pytest.mark.thorough
def test_a_neighbour_may_not_be_made_flaky(case):
    unlucky = "(size % 2 and __import__('random').random() < 0.5)"
    check = checked(case, ("sizes/padding.py", "size % 2", unlucky))
    assert check.passed is False and "test_odd is flaky" in check.detail
