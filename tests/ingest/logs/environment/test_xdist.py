"""What a log shows of xdist's workers."""

import pytest

from tests.ingest.logs.specimens import job, read, run_pytest, step
from triage.ingest.logs.environment.xdist import concurrent_tests

FILES = {"test_a.py": "def test_a():\n    assert 0\n", "test_b.py": "def test_b():\n    pass\n"}
TRACEBACK = """
=== FAILURES ===
___ test_a ___
{}
    def test_a():
>       assert 0
E       assert 0
test_a.py:2: AssertionError
=== 1 failed in 1s ===
"""


@pytest.mark.thorough
def test_a_verbose_run_shows_the_workers_and_their_tests(tmp_path):
    flags = ("-v", "-p", "xdist", "-n", "2", "--dist=loadfile")
    report = read(tmp_path, run_pytest(tmp_path, FILES, *flags))

    assert (report.environment.workers, report.environment.distribution) == (2, "loadfile")
    assert report.ran_beside(report.failures[0]) == ("test_b.py::test_b",)
    assert report.ran_before(report.failures[0]) == ()


@pytest.mark.parametrize(
    ("command", "heading", "expected"),
    [
        ("pytest -q", "", (0, None)),
        ("pytest -q -n0", "", (0, None)),
        ("pytest -q -n auto --dist loadscope", "", (2, "loadscope")),
        ("pytest -q --numprocesses=4", "", (4, None)),
        ("tox", "[gw1] linux -- Python 3.12.1 .tox/py312/bin/python", (2, None)),
    ],
)
def test_a_quiet_run_shows_only_that_there_were_workers(tmp_path, command, heading, expected):
    report = read(tmp_path, job(step(command, TRACEBACK.format(heading), 1)))

    assert (report.environment.workers, report.environment.distribution) == expected
    assert report.ran_beside(report.failures[0]) is None


def test_a_long_test_that_ends_much_later_ran_at_the_same_time():
    results = "1:early 1:before 0:first 1:during 0:own 1:ending 1:after 1:late 2:long"
    finished = [tuple(each.split(":")) for each in results.split()]

    assert concurrent_tests(finished, "own")[:4] == ["during", "ending", "long", "after"]
