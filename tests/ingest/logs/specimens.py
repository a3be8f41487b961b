"""Real output of pytest and unittest, and the wrapping that CI services add to it."""

import os
import subprocess
import sys
import textwrap

from triage.ingest.logs.reader import read_log

WORKSPACE = "/var/lib/jenkins/workspace"
COMMIT = "5e1f" * 10


def run_python(folder, files, *arguments, python=sys.executable, cwd="."):
    """What the command prints, as if `folder` were CI's checkout."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    variables = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(folder),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    done = subprocess.run(
        [python, *arguments],
        cwd=folder / cwd,
        env=variables,
        text=True,
        timeout=120,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.stdout.replace(str(folder), WORKSPACE)


def run_pytest(folder, files, *arguments, cwd="."):
    files = {"pytest.ini": "[pytest]\n"} | files
    return run_python(folder, files, "-m", "pytest", "-p", "no:cacheprovider", *arguments, cwd=cwd)


def step(command, output="", status=0, **variables):
    lines = [
        f"##[group]Run {command}",
        f"\x1b[36;1m{command}\x1b[0m",
        "shell: /usr/bin/bash -e {0}",
        "env:",
        *(f"  {name}: {value}" for name, value in variables.items()),
        "##[endgroup]",
        *textwrap.dedent(output).strip("\n").splitlines(),
    ]
    if status:
        lines.append(f"##[error]Process completed with exit code {status}.")
    return "\n".join(lines) + "\n"


def job(*parts, runner="linux.2xlarge-i-07"):
    """A whole GitHub Actions log."""
    head = f"Runner name: '{runner}'\n[command]/usr/bin/git log -1 --format=%H\n{COMMIT}\n"
    lines = "".join([head, *parts, "Post job cleanup.\n"]).splitlines()
    return "\ufeff" + "".join(
        f"2026-03-04T05:06:07.{n:07}Z {line}\n" for n, line in enumerate(lines)
    )


def read(folder, content):
    path = folder / "saved.log"
    path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
    return read_log(path)


def by_name(report):
    return {
        failure.test.split("::", 1)[-1] if failure.test else failure.subject: failure
        for failure in report.failures
    }
