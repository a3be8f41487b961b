"""Steps, their variables, and failures outside any test."""

import pytest

from tests.ingest.logs.specimens import job, read, step

FAILED = """==== short test summary info ====
FAILED test/test_a.py::test_b - assert 0
==== 1 failed in 1.00s ===="""
PASSED = "==== test session starts ====\n==== 3 passed in 1.00s ===="
TRACEBACK = """Traceback (most recent call last):
  File "setup.py", line 5, in <module>
    go()
OSError: no disk"""


def test_variables_are_those_of_the_failing_step(tmp_path):
    shell = "+ env\nFROM_IMAGE=a b\nGONE=1\n"
    shell += "+ export 'LATER=c d'\n+ unset GONE\n+ ONCE=1\n+ python -m pytest\n"
    log = job(
        step("make", EARLIER="1"),
        step("SEED=7 pytest -v", shell + FAILED, 1, CONFIG="slow", TOKEN="***", SHA1="a" * 40),
        step("upload", AFTER="1"),
    )
    environment = read(tmp_path, log).environment

    assert environment.commit == "a" * 40
    assert environment.variables == {
        "CONFIG": "slow",
        "SHA1": "a" * 40,
        "SEED": "7",
        "FROM_IMAGE": "a b",
        "LATER": "c d",
        "ONCE": "1",
    }


NVIDIA = """
| NVIDIA-SMI 570.1    Driver Version: 570.1    CUDA Version: 12.8 |
|   0  NVIDIA L4          On  | 00000000:00:1E.0 Off |   0 |
"""


def test_an_echoed_script_is_not_output(tmp_path):
    report = read(tmp_path, job(step(f"cat <<EOF{NVIDIA}{FAILED}\nEOF")))

    assert (report.failures, report.environment.device) == ((), None)


def test_a_group_that_the_job_opened_itself_is_read(tmp_path):
    log = job(step("./ci.sh", f"##[group]Run the tests\n{FAILED}\n##[endgroup]", 1))

    assert read(tmp_path, log).failures[0].test == "test/test_a.py::test_b"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            [step("mv", "mv: no such file", 1), step("build", TRACEBACK, 1)],
            [("exception", "no disk")],
        ),
        ([step("mv", "mv: no such file", 1), step("pytest", PASSED)], []),
        ([step("probe", TRACEBACK), step("pytest", PASSED)], []),
        ([step("probe", TRACEBACK), step("lint", "tabs found", 1)], [(None, "tabs found")]),
        ([step("run", "", 139)], [("crash", "Process completed with exit code 139.")]),
        (
            [step("build", f"FAILED: a.o\ncc -c a.c\na.c:3:1: error: no x\n{TRACEBACK}", 1)],
            [(None, "a.c:3:1: error: no x")],
        ),
        (
            [step("pytest", "##[error]The action 'Test' has timed out after 5 minutes.")],
            [("timeout", "The action 'Test' has timed out after 5 minutes.")],
        ),
    ],
)
def test_failures_outside_any_test(tmp_path, steps, expected):
    failures = read(tmp_path, job(*steps)).failures

    assert [(failure.kind, failure.message) for failure in failures] == expected
    assert not any(failure.test for failure in failures)


def test_a_fragment_with_no_verdict(tmp_path):
    [failure] = read(tmp_path, "[3/9] Building b.o\nb.cpp(7): error C2065: no y\n[4/9] Bu").failures

    assert failure.log_line == 2
    assert read(tmp_path, "error: one mirror is down\nSuccessfully installed toys\n").failures == ()
