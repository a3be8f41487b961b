"""A product change that nothing could be compared with is never called proved."""

import re
import sys

import pytest

from tests.analysis.gate.oracle.regressions import TEST
from tests.commands import QUICK, script_log, triage, triage_json
from tests.real_parts import require
from tests.standin_model import StandinModel
from triage.base.settings import Settings
from triage.cli.service_setup import open_service
from workers.isolation import sandbox


@pytest.mark.thorough
def test_every_surface_says_that_it_passes_the_tests(project, github, visit, tmp_path):
    require(sandbox.available(), "bubblewrap is not usable")
    test = TEST.format("        self.assertEqual(area(3, 4), 12)")
    project.commit({"lib.py": "def area(w, h):\n    return w + h\n", "test_it.py": test})
    upstream = github.add_repository("acme/widgets", project)
    fork = github.fork(upstream, "reviewer")
    job = upstream.add_job(script_log(project, "test_it.py"))
    issue = upstream.open_issue("DISABLED test_it (__main__.T)", f"See {job.url}")
    python = ("--python", sys.executable)
    with StandinModel() as model:
        github.configure(f"{model.toml()}\n{QUICK}")
        model.edits(("lib.py", "w + h", "w * h"))
        publishing = ("--publish", "--review-repo", "reviewer/widgets")
        result = triage_json("investigate", issue.url, *python, *publishing)
    assert result["outcome"] == "fix-proposed"
    (tmp_path / "fix.diff").write_text(result["patch"])
    verified = triage("verify", tmp_path / "fix.diff", "--repo", project.path, *python)
    with open_service(Settings()) as service:
        client = visit(service)
        page = client.words("/investigations/1")
    assert "Passes the project's tests" in page
    for text in (result["report"], fork.pulls[0].body, triage("show", 1).stdout, page):
        assert "The patch for T.test_it passes the project's tests." in text.replace("`", "")
        assert not re.search(r"\bproved\b", text, re.IGNORECASE)
    assert "passes the project's tests, and may be wrong" in " ".join(verified.stdout.split())
    assert "proved" not in triage("list").stdout
