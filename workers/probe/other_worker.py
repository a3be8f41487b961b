"""Fork a second process that runs tests beside the target, as another xdist worker would."""

from __future__ import annotations

import contextlib
import json
import os
import signal
from os import read, write
from select import select
from typing import Any

from .recorder import Recorder

# Under one seed both processes would draw the same names, however unique they are meant to be.
SEED_STEP = 7_000_003
# For the other worker to finish, beyond its `patience`, once the target has.
LAST_SECONDS = 10


class Channel:
    """One process's ends of two pipes, over which the workers send each other single bytes."""

    def __init__(self, reading: int, writing: int) -> None:
        self.reading, self.writing, self.is_open = reading, writing, True

    def send(self, message: bytes) -> None:
        if self.is_open:
            with contextlib.suppress(OSError):
                write(self.writing, message)

    def wait_for(self, message: bytes | None, seconds: float | None) -> None:
        """Wait for the message, the other worker's end or the deadline, whichever is first."""
        while select([self.reading], [], [], seconds)[0]:
            if read(self.reading, 1) in (message, b""):
                return

    def close(self) -> None:
        """Tell the other worker that our tests have ended."""
        if self.is_open:
            self.is_open = False
            os.close(self.writing)


class Workers:
    """Forks, and leaves in `request` what the process that returns is to run."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.options = request["instruments"]["overlap"]
        self.events = request["events"] + ".other"
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.events)
        run = f"{request['seed']:032x}"
        ours, theirs = os.pipe(), os.pipe()
        self.child = os.fork() if self.options["tests"] else None
        is_other = self.child == 0
        if is_other:
            ours, theirs = theirs, ours
            request = self._for_the_other(request)
        os.close(ours[1])
        os.close(theirs[0])
        self.channel = Channel(ours[0], theirs[1])
        name = f"gw{int(is_other)}"
        os.environ["PYTEST_XDIST_WORKER"], os.environ["PYTEST_XDIST_WORKER_COUNT"] = name, "2"
        os.environ["PYTEST_XDIST_TESTRUNUID"] = run
        overlap = {**self.options, "channel": self.channel, "is_other": is_other}
        self.request = {
            **request,
            "instruments": {**request["instruments"], "overlap": overlap},
            "worker": {"workerid": name, "workercount": 2, "testrunuid": run},
        }

    def _for_the_other(self, request: dict[str, Any]) -> dict[str, Any]:
        tests, seed = self.options["tests"], request["seed"] + SEED_STEP
        return {
            **request,
            "target": tests[-1],
            "order": tests,
            "files": list(dict.fromkeys(test.partition("::")[0] for test in tests)),
            "seed": seed,
            "instruments": {"seeds": {"seed": seed}},
            "events": self.events,
            "stack": os.devnull,
        }

    def gather(self, recorder: Recorder) -> None:
        """In the target's process, wait for the other worker and pass its records on."""
        if not self.child:
            return
        self.channel.close()
        self.channel.wait_for(None, self.options.get("patience", 0) + LAST_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.child, signal.SIGKILL)
        with contextlib.suppress(OSError, ValueError), open(self.events, encoding="utf-8") as file:
            for event in map(json.loads, file):
                if event["event"] == "finished":
                    recorder.emit("started", test=event["test"])
                    recorder.emit(**event)
                elif event["event"] == "problem":
                    recorder.emit(**event)
                elif event.get("name") == "overlap":
                    recorder.emit("observed", name="other_worker", value=event["value"])
