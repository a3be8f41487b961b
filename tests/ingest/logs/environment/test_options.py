"""The options with which CI ran the tests, as logs show them."""

import pytest

from tests.ingest.logs.specimens import job, read, step
from triage.ingest.logs.environment.options import options_of

FAILED = """==== test session starts ====
==== short test summary info ====
FAILED test/test_a.py::test_b - assert 0
==== 1 failed in 1.00s ===="""
PASSED = "==== test session starts ====\n==== 3 passed in 1.00s ===="


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("pytest -W error tests/", ["-W error"]),
        ("pytest -xWerror --pythonwarnings=ignore::X", ["-x", "-W error", "-W ignore::X"]),
        ("python3 -X dev -bb -m pytest -s", ["python -X dev", "python -bb", "-s"]),
        ("python -W error -m unittest -v", ["python -W error"]),
        ("python -O test/test_a.py -v", ["python -O"]),
        ("uv run --with pytest pytest --import-mode importlib", ["--import-mode=importlib"]),
        ("python -m coverage run -m pytest -o xfail_strict=true", ["-o xfail_strict=true"]),
        ("cd a && A=1 pytest -W 'error:a b' | tee -a log", ["-W 'error:a b'"]),
        ("bash -c 'pytest --runxfail'", ["--runxfail"]),
        ("pytest $FLAGS # -s", ["-W error"]),
        ("pip install -U pytest --pre", []),
        ("echo pytest -W error", []),
        ("pytest -W 'error", []),
    ],
)
def test_commands(command, options):
    found = options_of(b"", command, 0, {"FLAGS": "-W error"})
    assert [option for option in found if option != "-W"] == options


@pytest.mark.parametrize(
    "echo",
    [
        "+ python -m pytest -W error",
        "py312: commands[0]> pytest -W error tests",
        "nox > pytest -W error",
        "python -m pytest -W error tests",
        "Executing ['python', 'test_a.py', '--use-pytest', '-W', 'error'] ... [2026-01-05]",
    ],
)
def test_a_command_that_another_program_repeats(tmp_path, echo):
    log = job(step("make test", f"{echo}\n{FAILED}", 1))
    assert "-W error" in read(tmp_path, log).environment.options


def test_pytests_variable_counts_only_for_pytest():
    assert options_of(b"", "python -m unittest", 0, {"PYTEST_ADDOPTS": "-s"}) == ()


def test_the_options_are_those_of_the_failing_run(tmp_path):
    log = job(
        step("pytest -s", PASSED),
        step("pytest --runxfail; pytest -W error", f"{PASSED}\n{FAILED}", 1, PYTEST_ADDOPTS="-l"),
        step("pytest --strict", PASSED),
    )
    assert read(tmp_path, log).environment.options == ("-l", "-W error")
