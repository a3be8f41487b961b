"""Run the real `triage` command on small projects, with logs from really running their tests."""

import io
import json
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

from triage.base.git import git
from triage.cli.app import run

TRIAGE = [sys.executable, "-c", "from triage.cli.app import main; main()"]
ISSUE_URL = "https://github.com/acme/widgets/issues/{}"
# This environment's pytest plugins take longer to load than these small tests take to run.
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
QUICK = '[repositories."*".variables]\nPYTEST_DISABLE_PLUGIN_AUTOLOAD = "1"\n'
# A second slot costs a second checkout and preload, and xdist keeps the cores busy anyway.
ONE_SLOT = "[limits]\nparallel_runs = 1\n"


def triage(*arguments, status=0):
    """In this process, which saves a second of imports each time. TRIAGE starts another."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr):
        ended = run([str(argument) for argument in arguments])
    done = SimpleNamespace(stdout=stdout.buffer.getvalue().decode(), stderr=stderr.getvalue())
    assert ended == status, done.stderr + done.stdout
    return done


def triage_json(*arguments, status=0):
    return json.loads(triage(*arguments, "--json", status=status).stdout)


def run_in_clone(project, command, patch=None, times=1, variables=None):
    """Run a shell command in a new clone with a new home, until it fails."""
    with tempfile.TemporaryDirectory() as folder:
        tree, home = Path(folder, "workspace"), Path(folder, "home")
        home.mkdir()
        git(project.path, "clone", "-q", ".", str(tree))
        if patch:
            git(tree, "apply", "-", stdin=patch)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = {"PATH": path, "HOME": str(home), "TMPDIR": str(home), **NO_PLUGINS}
        for _ in range(times):
            done = subprocess.run(
                ["sh", "-c", f"{command} 2>&1"],
                cwd=tree,
                env=environment | (variables or {}),
                stdout=subprocess.PIPE,
                text=True,
            )
            if done.returncode:
                break
        return done.returncode, done.stdout.replace(str(tree), "/ci/workspace")


def ci_log(project, command="python -m pytest -v", variables=None, hidden=None, **more):
    """The log of a failing job on HEAD. `hidden` variables stand for CI's machine."""
    runner = more.pop("runner", "linux.2xlarge")
    status, output = run_in_clone(
        project, command, variables=(variables or {}) | (hidden or {}), **more
    )
    assert status, output
    lines = [f"Runner name: '{runner}'", "[command]/usr/bin/git log -1 --format=%H", project.head]
    lines += [f"##[group]Run {command}", "env:", "  GITHUB_WORKSPACE: /ci/workspace"]
    lines += [f"  {name}: {value}" for name, value in (variables or {}).items()]
    lines += ["##[endgroup]", *output.splitlines(), "##[error]Process completed with exit code 1."]
    return "".join(f"2026-01-05T10:00:00.0000000Z {line}\n" for line in lines)


def script_log(project, file="test/test_planner.py", **more):
    """Of `python FILE`. Runs then do without pytest too, and cost a third as much."""
    return ci_log(project, f"python {file} -v", {"PYTHONPATH": "."}, **more)


class Maintainer:
    """Has a project, writes issue and log files for it, and asks triage about them."""

    def __init__(self, project, home):
        self.project, self.home = project, home
        self.configure()

    def configure(self, toml=""):
        self.home.mkdir(exist_ok=True)
        limits = "" if "[limits]" in toml else ONE_SLOT
        (self.home / "triage.toml").write_text(f"{toml}\n{QUICK}{limits}")

    def inputs(self, test, log=None, number=7, body="Platforms: linux"):
        """The issue's file, then the options for the log and the checkout."""
        suite, _, name = test.rpartition(".")
        title = f"DISABLED {name} (__main__.{suite})"
        issue = self.project.path.with_name(f"issue-{number}.json")
        fields = {"number": number, "html_url": ISSUE_URL.format(number), "title": title}
        issue.write_text(json.dumps(fields | {"body": body}))
        arguments = [issue, "--repo", self.project.path, "--python", sys.executable]
        if log:
            issue.with_suffix(".log").write_text(log)
            arguments += ["--log", issue.with_suffix(".log")]
        return arguments

    def investigate(self, test, log=None, *options, **issue):
        result = triage_json("investigate", *self.inputs(test, log, **issue), *options)
        assert self.project.repository.git("status", "--porcelain") == ""
        return result
