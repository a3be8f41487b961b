"""Ask an interpreter what it is."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from triage.analysis.jobs.spec import Interpreter
from triage.base.codec import load
from triage.base.errors import InputError
from triage.base.profile import Profile

PROBE = Path(__file__).parents[1] / "probe"
BOOT = PROBE / "boot.py"
SECONDS = 180


def probe_variables(profile: Profile) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "HOME") or name.startswith("PYENV_") or profile.takes_from_host(name)
    }


def _ask(python: str, profile: Profile) -> Any:
    command, variables = [python, str(BOOT), "describe"], probe_variables(profile)
    try:
        done = subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {python}: {error}; give --python a working one") from None
    try:
        return json.loads(done.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"{python} is not a working Python 3.9 or later ({said or 'it printed nothing'}); "
            "give --python one that is"
        ) from None


def describe_interpreter(python: str, profile: Profile) -> Interpreter:
    path = shutil.which(os.path.expanduser(python))
    if path is None:
        raise InputError(f"no interpreter at {python}; give --python the path of a Python")
    description = _ask(os.path.abspath(path), profile)
    if not description.pop("has_pytest"):
        raise InputError(f"{python} has no pytest; install it with: {python} -m pip install pytest")
    return load(Interpreter, description)
