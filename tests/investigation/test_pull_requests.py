"""From an issue's URL to a draft pull request, on the stand-in GitHub."""

import sys

import pytest

from tests.commands import QUICK, run_in_clone, script_log, triage, triage_json
from tests.samples import LEAKY

TITLE = "DISABLED test_default (__main__.TestPlanner)"


@pytest.fixture
def upstream(github, project):
    github.configure(f"[sandbox]\nallow_unsandboxed = true\n{QUICK}")
    project.commit(LEAKY)
    return github.add_repository("acme/widgets", project)


@pytest.mark.thorough
def test_one_draft_that_fixes_the_test_even_after_a_502(github, project, upstream):
    fork = github.fork(upstream, "reviewer")
    job = upstream.add_job(script_log(project), labels=["linux.2xlarge"])
    issue = upstream.open_issue(TITLE, f"Platforms: linux\n\nSee [workflow logs]({job.url})")
    project.commit({"README": "Main moves on.\n"})
    upstream.push(project)
    command = ["investigate", issue.url, "--python", sys.executable]

    assert triage_json(*command)["pull_request"] is None
    assert not github.writes

    command += ["--publish", "--review-repo", "reviewer/widgets"]
    github.faults.fail_after_succeeding("POST", "/pulls$")
    result = triage_json(*command)
    (pull,) = fork.pulls
    assert (result["pull_request"], result["stage"], pull.draft) == (pull.url, "in-review", True)
    assert pull.files == ["test/test_planner.py"]
    patch = fork.git.git("diff", project.head, pull.head_sha)
    assert "5 passed" in run_in_clone(project, "python -m pytest", patch)[1]

    first_screen = pull.body.partition("<details>")[0]
    assert first_screen.startswith("**Proved fix for `TestPlanner.test_default`.**")
    for words in (job.url, "assertion 2 of 2", "32 != 128", "| patched |", "Still unknown"):
        assert words in first_screen
    assert len(first_screen.splitlines()) < 45
    assert not upstream.pulls and not issue.comments

    # New evidence and a new main update the same pull request.
    project.commit({"README": "And on.\n"})
    upstream.push(project)
    triage(*command)
    (pull,) = fork.pulls
    assert project.head[:10] in pull.body

    verdict = triage_json("verify", pull.url, "--issue", issue.url, "--python", sys.executable)
    assert verdict["accepted"], verdict


@pytest.mark.thorough
def test_an_expired_log_is_reported_and_the_work_goes_on(project, upstream):
    job = upstream.add_job(script_log(project))
    job.expire_log()
    issue = upstream.open_issue(TITLE, f"See {job.url}")
    result = triage_json("investigate", issue.url, "--python", sys.executable)
    assert result["outcome"] == "fix-proposed"
    assert "expired" in result["report"]


def test_a_bad_token_is_one_line_and_stores_nothing(upstream, monkeypatch):
    issue = upstream.open_issue(TITLE)
    monkeypatch.setenv("GITHUB_TOKEN", "wrong")
    (line,) = triage("investigate", issue.url, status=2).stderr.splitlines()
    assert "GITHUB_TOKEN" in line
    assert triage_json("list") == []
