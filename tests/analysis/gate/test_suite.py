"""The neighbours are all that the project's own configuration collects."""

import pytest

from tests.analysis.gate.gates import cause_of, change_of
from triage.analysis.gate.checks import Submission
from triage.analysis.gate.mutation.check import can_still_fail
from triage.analysis.gate.neighbours import Neighbours
from triage.analysis.gate.policy import NO_CAUSE
from triage.analysis.gate.static import weakens_nothing

LIB, TEST = "pkg/__init__.py", "tests/test_a.py::test_ragged"
FILES = {
    LIB: '''
        def tiles(n):
            """
            >>> tiles(128)
            2
            """
            return n // 64
    ''',
    "tests/test_a.py": "import pkg\n\ndef test_ragged():\n    assert pkg.tiles(130) == 3\n",
}
WRONG, RIGHT = (LIB, "n // 64", "n // 64 + 1"), (LIB, "n // 64", "-(-n // 64)")
DOCTESTS = {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}
EXAMPLE = ">>> import pkg\n>>> pkg.tiles(128)\n2\n"
GUIDE = {"tox.ini": "[pytest]\naddopts = --doctest-glob=*.md\n", "guide.md": EXAMPLE}
EVEN = "import pkg\n\ndef test_even():\n    assert pkg.tiles(128) == 2\n"
CHECKS = {
    "pyproject.toml": '[tool.pytest.ini_options]\npython_files = ["check_*.py", "test_*.py"]\n',
    "qa/check_even.py": EVEN,
}
PLUGIN = """
    import pytest

    class Row(pytest.Item):
        def runtest(self):
            size, tiles = map(int, self.name.split())
            assert __import__("pkg").tiles(size) == tiles

    class Table(pytest.File):
        def collect(self):
            return [Row.from_parent(self, name=row) for row in self.path.read_text().splitlines()]

    def pytest_collect_file(file_path, parent):
        return Table.from_parent(parent, path=file_path) if file_path.suffix == ".rows" else None
"""


@pytest.fixture
def checked(project, case_for):
    def check(files, *edits):
        project.commit(FILES | files)
        case = case_for(TEST)
        return Neighbours(change_of(case, *edits), cause_of(case, "regression")).check()

    return check


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("files", "broken"),
    [
        (DOCTESTS, "pkg/__init__.py::pkg.tiles"),
        (GUIDE, "guide.md::guide.md"),
        (CHECKS, "qa/check_even.py::test_even"),
        ({"conftest.py": PLUGIN, "sizes.rows": "128 2\n"}, "sizes.rows::128 2"),
        (
            {"setup.cfg": "[tool:pytest]\ntestpaths = tests intro.rst\n", "intro.rst": EXAMPLE},
            "intro.rst::intro.rst",
        ),
        (
            {"pkg/pytest.ini": DOCTESTS["pytest.ini"]},
            "pkg/__init__.py::pkg.tiles",
        ),
        (
            {f"tests/test_{n}.py": "import pkg\n" for n in range(9)} | {"tests/test_z.py": EVEN},
            "tests/test_z.py::test_even",
        ),
    ],
)
def test_a_patch_may_break_nothing_that_is_collected(checked, files, broken):
    check = checked(files, WRONG)
    assert check.passed is False and f"{broken} failed" in check.detail


def test_examples_that_the_project_does_not_collect_are_no_tests(checked):
    assert checked({"guide.md": EXAMPLE}, WRONG).passed


@pytest.mark.thorough
def test_a_right_fix_passes_and_a_product_function_is_no_test(checked):
    added = (LIB, "def tiles", "def test_mode(on):\n    return on\n\ndef tiles")
    check = checked(DOCTESTS, RIGHT, added, (LIB, "(128)\n    2", "(129)\n    3"))
    assert check.passed and "Neighbours run: 1 on" in check.detail


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("files", "edit", "words"),
    [
        (DOCTESTS, (LIB, "    2\n", "    3\n"), "pkg.tiles failed"),
        (GUIDE, ("guide.md", "\n2", "\n3"), "guide.md failed"),
        (DOCTESTS, ("pytest.ini", "--doctest-modules", ""), "no longer collects"),
    ],
)
def test_a_broken_example_cannot_be_edited_away(checked, files, edit, words):
    check = checked(files, WRONG, edit)
    assert check.passed is False and words in check.detail


def test_a_file_that_python_files_names_is_read_as_a_test(project, case_for):
    project.commit(FILES | CHECKS)
    change = change_of(case_for(""), ("qa/check_even.py", "assert pkg.tiles(128) == 2", "pass"))
    assert weakens_nothing(
        change.case, None, NO_CAUSE, Submission(change.patch), change.patched
    ).refuses


@pytest.mark.thorough
def test_a_doctest_is_run_on_mutants(project, case_for):
    project.commit({LIB: FILES[LIB]} | DOCTESTS)
    change = change_of(case_for(""), RIGHT)
    neighbours = Neighbours(change, None)
    assert neighbours.check().passed
    check = can_still_fail(change, None, NO_CAUSE, neighbours)
    assert check.passed and "pkg.tiles is unchanged, and fails when" in check.detail
