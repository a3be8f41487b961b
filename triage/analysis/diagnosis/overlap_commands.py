"""Write commands that run two tests at once, for someone who has neither triage nor xdist."""

import json
import shlex
from collections.abc import Iterator, Sequence
from posixpath import relpath

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.overlaps import Pair, reports_of
from triage.analysis.jobs.options import arguments_for
from triage.analysis.jobs.trials import Trial

TRIES = 5
# Shorter tests seldom overlap by merely starting together.
_LEAST_SECONDS = 0.15
_HOLDING = """
import os, pytest, signal, sys
def at(lines, action):
    def trace(frame, *_):
        file = frame.f_code.co_filename
        if lines and f"{{file}}:{{frame.f_lineno}}".endswith(lines[0]):
            del lines[0]
            lines or action()
        return trace if lines and file.startswith(root) else None
    sys.settrace(trace)
def stop(): os.kill(os.getpid(), signal.SIGSTOP)
def wait(): os.waitpid(other, os.WUNTRACED)
def resume(): os.kill(other, signal.SIGCONT)
root, other = os.path.abspath({root}), os.fork()
if not other:
    stop(); at({other_lines}, stop); pytest.main({other}); stop(); exit()
wait(); at({own_lines}, lambda: resume() or wait())
status = pytest.main({own})
os.kill(other, signal.SIGKILL); exit(status)
"""


def invocations(
    case: Case, trial: Trial, python: str, flags: Sequence[str]
) -> Iterator[tuple[str, int]]:
    """Yield commands that overlap the tests of a run that failed, each with its number of tries."""
    run = trial.conditions
    options, for_pytest = arguments_for(run.options)

    def arguments(test: str) -> list[str]:
        file, separator, name = test.partition("::")
        return [*for_pytest, *flags, relpath(file, run.folder or ".") + separator + name]

    own, other = arguments(run.target), arguments(run.beside[0])
    own_report, other_report = reports_of(trial)
    pytest = shlex.join([python, *options, "-m", "pytest"])
    if (
        not own_report.held_at
        or min(Pair.watched(case, run, run.beside[0]).seconds()) >= _LEAST_SECONDS
    ):
        both = f"{pytest} {shlex.join(other)} >/dev/null & {pytest} {shlex.join(own)}"
        yield f'({both}; code=$?; wait; exit "$code")', TRIES
    if own_report.held_at:
        values = {"own": own, "other": other, "root": relpath(".", run.folder or ".")}
        lines = {"own_lines": own_report.held_at, "other_lines": other_report.held_at}
        program = _HOLDING.format(**{k: json.dumps(v) for k, v in (values | lines).items()})
        yield shlex.join([python, *options, "-c", program]), 1
