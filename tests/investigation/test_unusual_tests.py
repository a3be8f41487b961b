"""Whole investigations of tests that are named or that fail in unusual ways."""

import sys
from dataclasses import replace

import pytest

from tests.commands import ci_log, triage_json
from tests.ingest.logs.exceptions.test_tracebacks import EXPECTED, FILES, outline
from triage.analysis.facts.failures import failure_in_ci, failure_of
from triage.analysis.facts.results import Request
from triage.analysis.jobs.failure_matcher import FailureMatcher
from triage.base.scratch_repository import ScratchRepository
from triage.ingest.evidence.model import Evidence
from triage.ingest.logs.model import Failure
from triage.ingest.logs.reader import read_text

LEAKY = """
    import asyncio
    import pytest
    import tiles

    def test_small():
        tiles.size = 32
        assert tiles.count(64) == 2

    async def check():
        assert tiles.count(128) == 2

    @pytest.mark.parametrize("label", ["a::b] größe"])
    def test_big(label):
        async def main():
            async with asyncio.TaskGroup() as group:
                group.create_task(check())

        asyncio.run(main())
    """
TILES = '''
    size = 64

    def count(n):
        """
        >>> count(128)
        3
        """
        return n // size
    '''


def investigate(project, *arguments):
    return triage_json(
        "investigate", *arguments, "--repo", project.path, "--python", sys.executable
    )


@pytest.mark.thorough
def test_an_assertion_in_a_group_is_fixed_under_an_odd_node_id(project, maintainer, tmp_path):
    project.commit({"tiles.py": TILES, "tests/unit tests/test_a.py": LEAKY})
    (tmp_path / "ci.log").write_text(ci_log(project))
    node_id = "tests/unit tests/test_a.py::test_big[a::b] größe]"

    result = investigate(project, node_id, "--log", tmp_path / "ci.log")

    assert result["test"] == node_id.replace("öß", "\\xf6\\xdf")
    assert (result["outcome"], result["failure"]["line"]) == ("fix-proposed", 10)
    assert result["cause"]["polluters"] == ["tests/unit tests/test_a.py::test_small"]
    (tmp_path / "fix.diff").write_text(result["patch"])
    options = ["--repo", project.path, "--python", sys.executable, "--log", tmp_path / "ci.log"]
    assert triage_json("verify", tmp_path / "fix.diff", "--issue", node_id, *options)["accepted"]


@pytest.mark.thorough
def test_the_test_option_settles_an_issue_that_names_none(project, maintainer, tmp_path):
    project.commit({"tiles.py": TILES})
    (tmp_path / "issue.txt").write_text("The documentation is off\n")

    result = investigate(project, tmp_path / "issue.txt", "--test", "tiles.py::tiles.count")

    assert (result["test"], result["outcome"]) == ("tiles.py::tiles.count", "diagnosed")


def test_a_test_under_a_false_condition_is_not_gone(project, maintainer):
    project.commit({"test_a.py": "if False:\n    def test_a():\n        pass\n"})

    result = investigate(project, "test_a.py::test_a")

    assert result["outcome"] == "blocked"
    assert "does not collect it here" in result["report"]


HYPOTHESIS = """
    from hypothesis import example, given, settings, strategies

    @settings(database=None, phases=["explicit"])
    @example(-1)
    @example(1)
    @given(strategies.integers())
    def test_zero(n):
        assert n >= 0
        assert n <= 0
    """


@pytest.mark.thorough
def test_our_own_run_of_a_group_matches_its_log(project, case_for):
    head = project.commit(FILES | {"tests/test_zero.py": HYPOTHESIS})
    logged = read_text(ci_log(project)).failures
    case = case_for("")

    assert len(logged) == len(EXPECTED) + 1
    for failure in logged:
        trial = case.trial("it", replace(case.plain, target=failure.test))
        ours = failure_of(trial.record)
        request = Request(head, (), "", evidence=Evidence(failure), ci_commit=head)
        expected = failure_in_ci(request, case.scratch).expected
        assert (ours.line, ours.signature) == (failure.line, failure.signature)
        assert outline(ours) == outline(failure)
        assert (
            expected.sites and FailureMatcher(expected, case.scratch.at).verdict(trial) == "failed"
        )
    assert (ours.kind, ours.statement) == ("assertion", "assert n >= 0")


def test_a_traceback_from_another_commit_is_placed_by_its_statement(project, tmp_path):
    head = project.commit({"test_a.py": "def test_a():\n    assert early\n    assert late\n"})
    failure = Failure("test_a.py::test_a", file="test_a.py", line=2, statement="assert late")
    request = Request(head, (), "", evidence=Evidence(failure), ci_commit=head)

    seen = failure_in_ci(request, ScratchRepository(project.repository, tmp_path / "drafts"))

    assert seen.site.first_line == 3
