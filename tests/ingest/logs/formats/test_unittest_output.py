"""Failures in the output of unittest and doctest, and in pasted tracebacks."""

import sys
from pathlib import Path

import pytest

from tests.ingest.logs.specimens import by_name, job, read, run_python, step
from triage.ingest.logs.reader import read_text

FILE = "test/test_scale.py"
SCALE = {
    FILE: """
        import sys
        import unittest


        class TestScale(unittest.TestCase):
            def test_a_talks(self):
                "Has a docstring."
                print("noise", file=sys.stderr)

            def test_b_weighs(self):
                "Has one too."
                self.assertAlmostEqual(1.0, 1.5)

            def test_c_each(self):
                for grams in range(3):
                    with self.subTest(grams=grams):
                        self.assertLess(grams, 1)

            def test_d_missing(self):
                {}["tare"]


        class TestUnplugged(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                raise OSError("no power")

            def test_never(self):
                pass


        if __name__ == "__main__":
            unittest.main()
    """
}
# The wording changed in 3.11 and the tracebacks in 3.13, so try any others that pyenv has.
OTHERS = [*Path.home().glob(".pyenv/versions/3.9.*/bin/python")][:1]
OTHERS += [*Path.home().glob(".pyenv/versions/3.1[3-9].*/bin/python")][:1]


@pytest.mark.parametrize("python", [sys.executable, *OTHERS])
@pytest.mark.parametrize("command", [f"{FILE} -v", "-m unittest discover -v -s test"])
def test_failures_subtests_and_order(tmp_path, python, command):
    output = run_python(tmp_path, SCALE, *command.split(), python=python)
    report = read(tmp_path, job(step(f"python {command}", output, 1)))

    assert {f.test: (f.exception, f.file, f.line) for f in report.failures} == {
        f"{FILE}::TestScale::test_b_weighs": ("AssertionError", FILE, 12),
        f"{FILE}::TestScale::test_c_each": ("AssertionError", FILE, 17),
        f"{FILE}::TestScale::test_d_missing": ("KeyError", FILE, 20),
        None: ("OSError", FILE, 26),
    }
    assert report.ran_before(report.failures_of("test_d_missing")[0]) == tuple(
        f"{FILE}::TestScale::test_{name}" for name in ("a_talks", "b_weighs", "c_each")
    )
    assert report.environment.framework == "unittest"


def test_dots_show_no_order_and_a_failed_import_is_no_test(tmp_path):
    files = SCALE | {"test/test_broken.py": "import absent_module\n"}
    report = read(tmp_path, run_python(tmp_path, files, "-m", "unittest", "discover", "-s", "test"))

    assert report.ran_before(report.failures_of("test_b_weighs")[0]) is None
    assert by_name(report)["test_broken"].exception == "ModuleNotFoundError"


def test_the_doctest_module(tmp_path):
    files = {"sums.py": 'def two():\n    """\n    >>> 1 + 1\n    3\n    """\n'}

    [failure] = read(tmp_path, run_python(tmp_path, files, "-m", "doctest", "sums.py")).failures
    assert (failure.test, failure.line, failure.statement) == ("sums.py::sums.two", 3, "1 + 1")


PASTED = """\
FAIL [0.4s]: test_spin (__main__.TestTop)
----------------------------------------------------------------------
Traceback (most recent call last):
  File "C:\\actions-runner\\_work\\toys\\toys\\test\\test_top.py", line 31, in test_spin
    self.assertEqual(turns, 3)
AssertionError: 2 != 3
"""


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "    ",
        "> ",
        "04:05:06 ",
        "Oct 14 04:05:06 ",
        "2026-03-04T05:06:07.1234567Z ",
        "[2026-03-04T05:06:07Z] ",
        "\x1b_bk;t=1700000000000\x07",
        "unit tests\tRun tests\t2026-03-04T05:06:07.1234567Z ",
    ],
)
def test_pasted_text_reads_the_same_under_any_prefix(prefix):
    quoted = "".join(prefix + line for line in PASTED.splitlines(keepends=True))

    [failure] = read_text(f"Seen twice today:\n```\n{quoted}```\ncc @owner").failures
    assert (failure.test, failure.message) == ("test/test_top.py::TestTop::test_spin", "2 != 3")
    assert (failure.file, failure.line) == ("test/test_top.py", 31)


def test_a_bare_traceback_is_named_by_its_frames():
    report = read_text(PASTED.split("\n", 2)[2] + "It fails about once a day.")

    failure = report.failures_of("test_spin", "TestTop")[0]
    assert (failure.test, failure.message) == ("test/test_top.py::test_spin", "2 != 3")


def test_pasted_pytest_lines_without_a_title():
    text = (
        "    def test_spin():\n>       assert turns == 3\nE       assert 2 == 3\n\n"
        "tests/test_top.py:8: AssertionError\n"
    )

    [failure] = read_text(text).failures
    assert (failure.test, failure.line) == ("tests/test_top.py::test_spin", 8)


def test_prose_is_no_failure_but_an_exception_line_is():
    assert read_text("Platforms: linux\nError: Error retrieving a.py: 404").failures == ()
    assert read_text("It says\n```\nKeyError: 'tare'\n```").failures[0].exception == "KeyError"


def test_retries_inside_unittest_show_a_flaky_test(tmp_path):
    [failure] = read(
        tmp_path,
        """
          test_spin (__main__.TestTop) ...     test_spin failed - num_retries_left: 3
        Traceback (most recent call last):
          File "test_top.py", line 31, in test_spin
            self.assertEqual(turns, 3)
        AssertionError: 2 != 3
        expected failure (0.010s)
          test_spin (__main__.TestTop) ...     test_spin succeeded - num_retries_left: 2
        Ran 2 tests in 0.020s
        """,
    ).failures

    assert (failure.test, failure.line) == ("test_top.py::TestTop::test_spin", 31)
    assert failure.flaky
