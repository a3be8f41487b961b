"""Ask a program of the host's that may hang, as a GPU tool or a container engine can."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE
from threading import Event

from triage.analysis.jobs.spec import Interrupted

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Reply:
    # None if it did not start, or did not end in time.
    status: int | None
    output: str = ""
    errors: str = ""

    @property
    def complaint(self) -> str:
        """Its last words, on one line."""
        lines = (self.errors.strip() or self.output.strip()).splitlines()[-3:]
        return " ".join(" ".join(lines).split())[:300] or "it printed nothing"


def ask(
    command: Sequence[str],
    seconds: float,
    variables: Mapping[str, str] | None = None,
    stop: Event | None = None,
) -> Reply:
    try:
        process = subprocess.Popen(
            command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=variables, start_new_session=True
        )
    except OSError as error:
        return Reply(None, errors=f"it does not start: {error.strerror}")
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                said = process.communicate(timeout=POLL_SECONDS)
                return Reply(process.returncode, *(part.decode(errors="replace") for part in said))
            if stop and stop.is_set():
                raise Interrupted
        return Reply(None, errors=f"it did not answer in {seconds:g} s")
    finally:
        if process.returncode is None:
            # One that is stuck in a driver outlives even this, so it is not waited for long.
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate(timeout=1)
