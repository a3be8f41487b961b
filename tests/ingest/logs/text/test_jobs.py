"""Logs as gh, a terminal, a browser and a run's zip give them, and logs that begin late."""

import re
from itertools import permutations

import pytest

from tests.ingest.logs.specimens import COMMIT, job, read, run_pytest, run_python, step
from tests.ingest.logs.test_reader import essence, zipped
from triage.ingest.logs.reader import read_text
from triage.ingest.logs.text import files

SOURCE = """
    import json
    import unittest

    def parse(text):
        return json.loads(text)

    class Tests(unittest.TestCase):
        def test_first(self):
            self.assertEqual(1, 2)

        def test_passes(self):
            pass

        def test_second(self):
            parse("{")

        def test_third(self):
            self.assertEqual("2026-01-02T03:04:05.1234567Z", "^[[a-z]")
    """
FILES = {"unit tests/test_a.py": SOURCE}
TESTS = [f"unit tests/test_a.py::Tests::test_{name}" for name in ("first", "second", "third")]
STAMP = re.compile(r"(?m)^\ufeff?\S+Z ")


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    forms = {
        "long": run_pytest(folder, FILES, "-v"),
        "colour": run_pytest(folder, FILES, "-v", "--color=yes", "--code-highlight=no"),
        "short": run_pytest(folder, FILES, "--tb=short"),
        "native": run_pytest(folder, FILES, "--tb=native"),
        "unittest": run_python(folder, FILES, "-m", "unittest", "test_a", cwd="unit tests"),
    }
    return {name: re.sub("0x[0-9a-f]+", "0x1", text) for name, text in forms.items()}


def whole(output, status=1, **more):
    return job(step("pytest -v", output, status, MODE="fast"), **more)


def from_gh(log, name="test"):
    steps = ("Set up job" if n < 3 else "Run  pytest" for n in range(log.count("\n")))
    lines = zip(steps, log.splitlines(), strict=True)
    return "".join(f"{name}\t{s}\t{line}\n" for s, line in lines).replace("\x1b", "^[")


def from_browser(log, stamp):
    lines, margin = [], ""
    for line in STAMP.sub("", re.sub("\x1b\\[[0-9;]*m", "", log)).splitlines():
        if line != "##[endgroup]":
            text = re.sub(r"^(##\[group\]|\[command\])", "", line).replace("##[error]", "Error: ")
            lines.append(f"{stamp}{margin}{text}\n")
        margin = {"##[gr": "  ", "##[en": ""}.get(line[:5], margin)
    return "".join(lines)


FORMS = {
    "gh": from_gh,
    "terminal": lambda log: from_gh(log).expandtabs(),
    "terminal-one-space": lambda log: from_gh(log, "test (3.11, os)").expandtabs(),
    "terminal-four-spaces": lambda log: from_gh(log).replace("\t", "    "),
    "terminal-with-prompt": lambda log: f"$ gh run view --log\n{from_gh(log).expandtabs()}$ ",
    "browser": lambda log: from_browser(log, ""),
    "browser-dates": lambda log: from_browser(log, "Tue, 29 Dec 2026 10:00:00 GMT "),
    "browser-dates-above": lambda log: from_browser(log, "Wed, 4 Mar 2026 05:06:07 GMT\n"),
    "web-page-escapes": lambda log: log.replace("\x1b", "\ufffd"),
}


@pytest.mark.parametrize("style", ["long", "colour"])
@pytest.mark.parametrize("form", FORMS)
def test_reads_the_same_as_the_raw_log(tmp_path, monkeypatch, printed, form, style):
    clean = read(tmp_path, whole(printed["long"]).encode())
    monkeypatch.setattr(files, "BLOCK_BYTES", 3000)
    text = FORMS[form](whole(printed[style]))
    report = read(tmp_path, text.encode())

    assert [failure.test for failure in clean.failures] == TESTS
    assert (clean.environment.commit, clean.environment.variables) == (COMMIT, {"MODE": "fast"})
    assert clean.ran_before(clean.failures[1]) == (TESTS[0], TESTS[0].replace("first", "passes"))
    assert essence(report) == essence(clean)
    assert "AssertionError: 1 != 2" in text.split("\n")[report.failures[0].log_line - 1]


@pytest.mark.parametrize("tabs", [str, str.expandtabs])
def test_each_job_of_a_run_is_read_apart(tmp_path, printed, tabs):
    passing = f"=== test session starts ===\n{TESTS[0]} PASSED\n=== 1 passed in 0.1s ==="
    text = from_gh(whole(passing, 0, runner="a"), "test")
    text += from_gh(whole(printed["long"], runner="b"), "test (old)")
    text += from_gh(whole(passing, 0, runner="c"), "test (new)")
    report = read(tmp_path, tabs(text).encode())

    assert [(failure.test, failure.flaky) for failure in report.failures] == [
        (test, False) for test in TESTS
    ]
    assert (report.environment.runner, report.is_green) == ("b", False)
    assert "1 != 2" in text.split("\n")[report.failures[0].log_line - 1]


def as_files(log):
    lines = log.splitlines(keepends=True)
    return {
        "0_test.txt": log,
        "test/2_Check out.txt": "".join(lines[:3]),
        "test/10_Run pytest.txt": "".join(lines[3:-1]),
        "test/11_Post Check out.txt": lines[-1],
    }


@pytest.mark.parametrize("left_out", [None, "0_test.txt"])
def test_a_zip_reads_the_same_in_any_order(tmp_path, printed, left_out):
    log = whole(printed["long"])
    clean = read(tmp_path, log.encode())
    files = {name: text for name, text in as_files(log).items() if name != left_out}

    for order in permutations(files.items()):
        report = read(tmp_path, zipped(**dict(order)))
        first = report.failures[0]
        assert essence(report) == essence(clean)
        assert "1 != 2" in files[first.member].split("\n")[first.log_line - 1]


def test_a_zip_keeps_each_failure_with_its_own_job(tmp_path, printed):
    tolerated = whole("FAILED t.py::test_allowed", 0, runner="a")
    other = whole("FAILED t.py::test_other", runner="b")
    files = {"logs/1_a.txt": tolerated, "logs/2_b.txt": other}
    report = read(tmp_path, zipped(**files, **{"logs/3_c.txt": whole(printed["long"], runner="c")}))

    jobs = [report.job_of(failure) for failure in report.failures]
    assert [(each.environment.runner, each.is_green) for each in jobs[:3]] == [
        ("a", True),
        ("b", False),
        ("c", False),
    ]
    assert report.environment.runner == "b"


@pytest.mark.parametrize("style", ["long", "short", "native", "unittest"])
@pytest.mark.parametrize("wrapped", [str, whole])
def test_a_log_that_begins_inside_a_traceback_gives_its_line(tmp_path, printed, style, wrapped):
    lines = printed[style].splitlines(keepends=True)
    title = next(n for n, line in enumerate(lines) if re.match("(__|ERROR:).*test_second", line))
    place = r'test_a.py(:15: |", line 15)'
    own_frame = next(n for n, line in enumerate(lines) if re.search(place, line))
    end = next(n for n in range(own_frame, len(lines)) if re.match("___|===", lines[n]))

    for start in range(title + 1, end):
        report = read(tmp_path, wrapped("".join(lines[start:])).encode())
        places = {
            failure.test.split("::")[-1]: failure.line
            for failure in report.failures
            if failure.test
        }
        assert places["test_third"] == 18
        assert places.get("test_first") in (None, 9 if style == "unittest" else None)
        if start <= own_frame:
            failure = report.failures_of("test_second", "Tests")[0]
            assert (failure.line, failure.statement) == (5, "return json.loads(text)"), start
            assert failure.exception == "json.decoder.JSONDecodeError"


def test_pytests_last_line_of_a_report_is_enough(tmp_path, printed):
    rest = printed["long"][printed["long"].index("unit tests/test_a.py:18: ") :]
    failure = read(tmp_path, rest.encode()).failures_of("test_third")[0]

    assert (failure.exception, failure.line) == ("AssertionError", 18)


@pytest.mark.parametrize(
    ("function", "exception"), [("test_other", "KeyError: 'a'"), ("test_b", "OSError: logged")]
)
def test_a_traceback_that_the_summary_contradicts_is_not_the_tests(function, exception):
    [failure] = read_text(
        f'  File "test_a.py", line 3, in {function}\n    work()\n{exception}\n'
        "=== short test summary info ===\nFAILED test_a.py::test_b - KeyError: 'a'\n"
        "=== 1 failed in 0.1s ===\n"
    ).failures

    assert (failure.test, failure.exception, failure.line) == (
        "test_a.py::test_b",
        "KeyError",
        None,
    )


def test_other_workers_progress_inside_a_crashed_workers_stack():
    [failure] = read_text(
        "=== test session starts ===\nFatal Python error: Segmentation fault\n\n"
        "Current thread 0x1 (most recent call first):\n"
        '  File "/usr/lib/python3.11/ctypes/__init__.py", line 5 in string_at\n'
        "[gw1] [ 50%] PASSED test_a.py::test_fine \ntest_a.py::test_next \n"
        '[gw1] [ 60%] PASSED test_a.py::test_next   File "test_a.py", line 7 in test_crash\n'
        "[gw0] [100%] FAILED test_a.py::test_crash\n=== FAILURES ===\n___ test_a.py ___\n"
        "worker 'gw0' crashed while running 'test_a.py::test_crash'\n=== 1 failed in 1s ===\n"
    ).failures

    assert (failure.test, failure.kind, failure.line) == ("test_a.py::test_crash", "crash", 7)
