"""The failure inside an exception group."""

import re

import pytest

from tests.ingest.logs.specimens import by_name, read, run_pytest, run_python
from triage.ingest.logs.reader import read_text

SOURCE = """
    import asyncio
    import unittest

    async def drain(item):
        assert item == "ready"

    async def lookup():
        try:
            {}["key"]
        except KeyError as error:
            raise ValueError("no such key") from error

    async def together(*tasks):
        async with asyncio.TaskGroup() as group:
            for task in tasks:
                group.create_task(task)

    async def recover():
        try:
            await together(drain("handled"))
        except ExceptionGroup:
            raise OSError("gave up")

    class Tests(unittest.TestCase):
        def test_one(self):
            asyncio.run(together(drain("late")))

        def test_nested(self):
            asyncio.run(together(together(together(drain("late")))))

        def test_assertion_after_an_error(self):
            raise ExceptionGroup("all", [caught(together(lookup())), caught(drain("late"))])

        def test_no_assertion(self):
            asyncio.run(together(lookup(), lookup()))

        def test_group_handled_in_a_member(self):
            asyncio.run(together(recover()))

        def test_never_raised(self):
            raise ExceptionGroup("all", [ExceptionGroup("some", [KeyError(n) for n in range(20)])])

    def caught(task):
        try:
            asyncio.run(task)
        except Exception as error:
            return error
    """
FILES = {"tests/test_pump.py": SOURCE}
# The exception, and the lines of the test's file that lead to it.
EXPECTED = {
    "Tests::test_one": ("AssertionError", [26, 14, 5]),
    "Tests::test_nested": ("AssertionError", [29, 14, 14, 14, 5]),
    "Tests::test_assertion_after_an_error": ("AssertionError", [32, 45, 5]),
    "Tests::test_no_assertion": ("ValueError", [35, 14, 11]),
    "Tests::test_group_handled_in_a_member": ("OSError", [38, 14, 22]),
    "Tests::test_never_raised": ("KeyError", [41]),
}


def outline(failure):
    return failure.exception, [f.line for f in failure.frames if f.file == "tests/test_pump.py"]


def outlines(report):
    return {name: outline(failure) for name, failure in by_name(report).items()}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    forms = {
        style: run_pytest(folder, FILES, f"--tb={style}") for style in ("native", "line", "no")
    }
    forms["auto"] = run_pytest(folder, FILES, "--junitxml=report.xml")
    forms["junit"] = (folder / "report.xml").read_text().replace(str(folder), "/ci/project")
    forms["unittest"] = run_python(folder, FILES, "-m", "unittest", "tests.test_pump")
    return forms


@pytest.mark.parametrize("form", ["auto", "native", "line", "junit", "unittest"])
def test_the_first_assertion_is_the_failure_or_else_the_first_member(tmp_path, printed, form):
    report = read(tmp_path, printed[form].encode())

    assert outlines(report) == EXPECTED
    failure = by_name(report)["Tests::test_nested"]
    assert (failure.kind, failure.line) == ("assertion", 5)
    assert failure.statement == 'assert item == "ready"'
    assert "| AssertionError" in printed[form].split("\n")[failure.log_line - 1]


def test_a_summary_of_a_lone_member_gives_that_member(tmp_path, printed):
    line = "FAILED t.py::test_a - ValueError('no\\nkey') [single exception in ExceptionGroup]"
    [failure] = read_text(line).failures

    assert (failure.exception, failure.message) == ("ValueError", "no\nkey")
    assert by_name(read(tmp_path, printed["no"]))["Tests::test_one"].kind == "assertion"


@pytest.mark.parametrize("margin", ["^", "^  ", "^ +"])
def test_a_pasted_group_may_have_lost_its_title_and_its_indentation(printed, margin):
    group = re.search(r"test_nested .*\n-+\n((?: .*\n)+)", printed["unittest"])[1]
    [failure] = read_text(re.sub(f"(?m){margin}", "", group)).failures

    assert failure.test == "tests/test_pump.py::test_nested"
    assert (failure.exception, failure.line) == ("AssertionError", 5)
