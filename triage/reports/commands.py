"""A shell command that brings the failure back, for someone who does not have triage."""

import json
import shlex
from math import ceil

from triage.diagnosis.cause import Cause
from triage.diagnosis.contrast import tries_to_see
from triage.jobs.trials import CHECKOUT, SCRATCH, Conditions
from triage.reports.document import short_name

MOST_TESTS = 12


def _quoted(value: str) -> str:
    """Literal to the shell, but for the checkout's path."""
    parts = value.replace(SCRATCH, "/tmp").split(CHECKOUT)
    return '"$PWD"'.join(shlex.quote(part) if part else "" for part in parts) or "''"


def _arguments(conditions: Conditions) -> list[str]:
    tests = [*conditions.before, conditions.target]
    if len(tests) > MOST_TESTS:
        return ["-m", "pytest", *conditions.test_files]
    if conditions.framework == "unittest":
        return [conditions.test_files[-1], *map(short_name, tests)]
    if conditions.files:
        name = conditions.target.rpartition("::")[2].partition("[")[0]
        return ["-m", "pytest", *conditions.test_files, "-k", name]
    if conditions.target in conditions.before:
        # pytest drops a test that is named twice, so this takes two sessions in one process.
        first, second = (json.dumps(part) for part in (tests[:-1], tests[-1:]))
        return ["-c", f"import pytest; pytest.main({first}); exit(pytest.main({second}))"]
    return ["-m", "pytest", *tests]


def reproducing_command(cause: Cause) -> str:
    """To be run from the repository's root."""
    conditions = cause.failing.first("failed") or cause.failing.arm.conditions
    variables = dict(conditions.variables)
    if conditions.import_paths != ("",) or conditions.framework == "unittest":
        variables["PYTHONPATH"] = ":".join(path or "." for path in conditions.import_paths)
    if conditions.hash_seed or cause.kind == "hash-order":
        variables["PYTHONHASHSEED"] = str(conditions.hash_seed)
    assignments = [f"{name}={_quoted(value)}" for name, value in variables.items()]
    command = " ".join([*assignments, "python", shlex.join(_arguments(conditions))])
    # A seed is set by our probe, so elsewhere it takes repeats to meet a bad one.
    tries = 1 if cause.kind == "hash-order" else tries_to_see(cause.failing)
    if tries > 1:
        return f"for run in $(seq {ceil(tries / 10) * 10}); do {command} || break; done"
    return f"for run in cold warm; do {command}; done" if conditions.warm_runs else command
