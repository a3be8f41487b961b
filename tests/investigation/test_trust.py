"""`prepare` has the network only on the repository's own branches, or after `/agent trust`."""

import socket
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.commands import ci_log, triage, triage_json
from tests.real_parts import require
from triage.analysis.diagnosis import reproduction
from triage.analysis.facts.command_arguments import ParsedCommand, UnclearCommand
from triage.analysis.facts.command_parser import parse_command
from triage.base.branches import is_on_a_branch
from triage.base.git import Repository, git
from triage.base.settings import Configuration
from triage.service.fleet.routing import _job_config
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.requests import current_request
from workers.isolation import sandbox

HASH = "0123456789" * 4
TEST = """
    import unittest

    class TestSize(unittest.TestCase):
        def test_size(self):
            with open("made") as made:
                self.assertEqual(made.read(), "1")
"""


def commit_aside(project, ref, files):
    """A commit to which only `ref` leads."""
    project.repository.git("checkout", "-q", "--detach")
    commit = project.commit(files)
    project.repository.git("update-ref", ref, commit)
    project.repository.git("checkout", "-q", "main")
    return commit


@pytest.fixture
def download():
    """A command that succeeds only with the network."""
    require(sandbox.available(), sandbox.why_unavailable())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f'python -c "import socket; socket.create_connection({listener.getsockname()})"'


def test_which_commits_are_the_repositorys_own(project, tmp_path):
    project.commit({"a": "main"})
    refs = ("refs/heads/release/2.0", "refs/pull/1/head", "refs/heads/triage/1-fix")
    commits = [commit_aside(project, ref, {"a": ref}) for ref in refs]
    git(tmp_path, "clone", "-q", str(project.path), "clone")
    clone = Repository(tmp_path / "clone")
    clone.git("config", "--add", "remote.origin.fetch", "+refs/pull/*/head:refs/remotes/origin/p/*")
    clone.git("fetch", "-q")
    clone.git("branch", "as-gh-checks-it-out", commits[1])
    for source in (project.repository, clone):
        assert [is_on_a_branch(source, commit) for commit in commits] == [True, False, False]


def test_only_a_commit_on_a_branch_is_built_with_the_network(project, case_for, download):
    project.commit({"build.sh": f"{download} && echo online >made || echo offline >made\n"})
    script = (project.path / "build.sh").read_text()
    own = commit_aside(project, "refs/heads/release", {"build.sh": script + "# release\n"})
    foreign = commit_aside(project, "refs/pull/1/head", {"build.sh": script + "# anyone's\n"})
    settings = Configuration.model_validate({"repositories": {"*": {"prepare": "sh build.sh"}}})
    case = case_for("", configuration=settings)

    def made_at(commit):
        conditions = replace(case.plain, commit=commit, command=("cat", "made"))
        return case.trial("it", conditions).output_tail.strip()

    assert list(map(made_at, (foreign, own, project.head))) == ["offline", "online", "online"]


@pytest.mark.thorough
def test_the_report_names_the_remedy_and_the_remedy_works(project, maintainer, download):
    project.commit({"size.json": "1", "test_a.py": TEST})
    foreign = commit_aside(project, "refs/pull/1/head", {"size.json": "2"})
    project.repository.git("checkout", "-q", foreign)
    log = ci_log(project, "cp size.json made; python -m pytest -v")
    project.repository.git("checkout", "-q", "main")
    maintainer.configure(f"[repositories.'*']\nprepare = '''{download}\ncp size.json made'''")
    with pytest.MonkeyPatch.context() as patch:
        for module in ("variations", "reproduction"):
            patch.setattr(f"triage.analysis.diagnosis.{module}.ARM_SECONDS", 0)
        # The failure is the only thing to look for, and the searches on main find none.
        every = reproduction._reproducers
        patch.setattr(reproduction, "_reproducers", lambda *given: every(*given)[:1])
        result = maintainer.investigate("TestSize.test_size", log)
        assert result["outcome"] == "not-reproduced"
        assert f"agent trust {foreign}" in result["report"]
        answered = triage_json("agent", result["id"], "trust", foreign, "--no-wait")
        assert "Trusted." in answered["answer"]
        assert maintainer.investigate("TestSize.test_size", log)["outcome"] != "not-reproduced"
    assert "whole hash" in triage("agent", result["id"], "trust", foreign[:10], status=2).stderr


@pytest.mark.parametrize(("ref", "is_own"), [("refs/heads/v2", True), ("refs/pull/9/head", False)])
def test_a_runner_is_told_of_a_commit_on_another_branch(site, ref, is_own):
    main, log = site.project.head, ci_log(site.project)
    commit = commit_aside(site.project, "refs/heads/aside", {"note.txt": "aside"})
    git(site.project.path, "push", "-q", str(site.upstream.path), f"{commit}:{ref}")
    site.project.repository.git("branch", "-qD", "aside")
    job = site.upstream.add_job(log.replace(main, commit), labels=["linux.2xlarge"])
    issue = site.upstream.open_issue(site.issue.title, f"See [workflow logs]({job.url})")
    site.configure(repository='prepare = "true"')
    with ExitStack() as cleanups:
        ctx = ReconcileContext(site.service, site.ask(issue), cleanups)
        request = current_request(ctx)
        assert request.ci_commit == commit
        assert _job_config(ctx, request).trusted == (commit,) * is_own


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (f"trust `{HASH}`, thanks", ParsedCommand("trust", HASH)),
        (f"trust {HASH[:10]}", UnclearCommand("form", "trust", f"trust {HASH[:10]}")),
        (f"trust {HASH}?", UnclearCommand("form", "trust", f"trust {HASH}?")),
        ("trust the cached value", ParsedCommand("fix", "trust the cached value", implied=True)),
    ],
)
def test_trust_takes_a_whole_hash(text, read):
    assert parse_command(text) == read
