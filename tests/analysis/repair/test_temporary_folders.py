"""A test that meets an earlier run's files gets a temporary folder, however it finds them."""

import pytest

from tests.repairs import aimed_at, changed_lines, outcomes, shared_case
from triage.analysis.causes.table import candidates
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.jobs.arms import Arm

TOOL = """
    import os
    import tempfile
    from pathlib import Path

    STORE = Path.home() / ".cache" / "stored"


    def built(folder):
        marker = Path(folder) / "done"
        missed = not marker.exists()
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        return missed


    def at_home():
        return built(os.path.expanduser("~/.tool"))


    def by_variable():
        return built(os.environ.get("TOOL_CACHE_DIR", Path.home() / ".cache" / "tool"))


    def by_constant():
        return built(STORE)


    def temporary():
        return built(os.path.join(tempfile.gettempdir(), "tool"))


    def beside():
        return built("build")
"""
TESTS = """
    import unittest

    import tool


    def test_home():
        assert tool.at_home()


    def test_constant():
        assert tool.by_constant()


    def test_beside():
        assert tool.beside()


    class Suite(unittest.TestCase):
        def test_variable(self):
            self.assertTrue(tool.by_variable())


    class Prepared(unittest.TestCase):
        def setUp(self):
            self.missed = tool.temporary()

        def test_temporary(self):
            self.assertTrue(self.missed)
"""


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    with shared_case(tmp_path_factory, {"tool.py": TOOL, "test_tool.py": TESTS}) as case:
        yield case


@pytest.mark.parametrize(
    ("test", "place", "line"),
    [
        ("test_home", "home/.tool", 'monkeypatch.setenv("HOME", str(tmp_path))'),
        ("test_constant", "home/.cache/stored", 'monkeypatch.setattr(tool, "STORE", tmp_path)'),
        ("test_beside", "checkout/build", "monkeypatch.chdir(tmp_path)"),
        (
            "Suite::test_variable",
            "home/.cache/tool",
            'patcher = mock.patch.dict(os.environ, {"TOOL_CACHE_DIR": folder.name})',
        ),
        (
            "Prepared::test_temporary",
            "tmp/tool",
            'patcher = mock.patch.object(tempfile, "tempdir", folder.name)',
        ),
    ],
)
def test_a_folder_is_isolated_in_the_way_that_the_code_finds_it(tool, test, place, line):
    case = aimed_at(tool, f"test_tool.py::{test}")
    (failing,) = case.compare(Arm("warm", case.plain).but(warm_runs=1))
    assert failing.always_failed
    cause = Cause("stale-cache", failing, cache_places=(place,))
    candidate = next(candidates(case, cause))
    assert f"+{line}" in changed_lines(case, candidate)
    assert outcomes(case, cause, candidate) == {"passed"}
