"""Our end of a probe supervisor: a process, in the sandbox, that runs tests on request."""

import contextlib
import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from triage.analysis.jobs.limits import met_limit
from triage.analysis.jobs.options import arguments_for
from triage.analysis.jobs.spec import Interrupted, JobConfig
from triage.analysis.jobs.trials import Conditions
from workers.isolation.environment import Grounds, environment_for
from workers.isolation.limits import allowance
from workers.isolation.mounts import TEMPORARY
from workers.system.folders import remove_tree
from workers.system.interpreters import BOOT
from workers.system.programs import POLL_SECONDS

# The supervisor keeps the deadline; this much later we stop waiting for it to.
GRACE_SECONDS = 20
MOST_REPLY_BYTES = 256 << 20


class SupervisorLost(Exception):
    """It died, hung or spoke nonsense; the message has its last words."""


class Supervised:
    """With `preload`, runs are forks of a process that has imported those files' libraries."""

    def __init__(
        self,
        workplace: JobConfig,
        grounds: Grounds,
        conditions: Conditions,
        preload: tuple[str, ...] | None,
    ) -> None:
        self.limits, self._launcher = workplace.limits, grounds.launcher
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=grounds.parent))
        scratch = {name: str(self.folder / name) for name in ("home", "tmp")}
        for name in (*scratch, "records"):
            (self.folder / name).mkdir()
        python_arguments = arguments_for(conditions.options)[0]
        command = [conditions.python, *python_arguments, str(BOOT), "supervisor"]
        variables = environment_for(conditions, workplace, grounds, self.folder)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        options: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": self._errors,
            # Ctrl-C is ours to handle; a test that saw it would be recorded as failing.
            "start_new_session": True,
        }
        reach = grounds.reach.plus(writable=[grounds.tree, self.folder])
        started = grounds.launcher.start(
            command, reach, grounds.tree, variables, self.folder, **options
        )
        self._process, self._remove = started.process, started.remove
        self.sandboxed = started.confined
        if self.sandboxed:
            scratch |= TEMPORARY
        self._setup = {
            "tree": str(grounds.tree),
            "records": str(self.folder / "records"),
            "scratch": scratch,
            "writable": list(map(str, dict.fromkeys([self.folder, *reach.writable]))),
            "preload": preload,
            "python_arguments": python_arguments,
            "framework": conditions.framework,
            "libraries": workplace.profile.libraries,
        }
        self.loaded: frozenset[str] = frozenset()

    def get_ready(self) -> bool:
        """Wait for the imports, and say whether it may fork."""
        limits = {"limits": allowance(self.limits, self.folder)}
        ready = self._exchange(self._setup | limits, self.limits.run_seconds)
        self.loaded = frozenset(ready["loaded"])
        return bool(ready["can_fork"])

    def run(self, conditions: Conditions, alone: bool = False) -> dict[str, Any]:
        """The reply. Its `limit` is the words of `met_limit`, if the run was stopped at one."""
        whole = allowance(self.limits, self.folder)
        sharing = 1 if alone else self._launcher.runs_at_once
        seconds = min(conditions.seconds or self.limits.run_seconds, self.limits.run_seconds)
        in_order = () if conditions.whole_files else (*conditions.before, conditions.target)
        request = {
            "target": conditions.target,
            "order": list(filter(None, in_order)),
            "files": conditions.test_files,
            "collect_only": conditions.collect_only,
            "framework": conditions.framework,
            "pytest_arguments": arguments_for(conditions.options)[1],
            "command": conditions.command,
            "folder": conditions.folder,
            "seed": conditions.seed,
            "warm_runs": conditions.warm_runs,
            "forget": conditions.forget,
            "instruments": conditions.instruments,
            "seconds": seconds,
            "output_bytes": self.limits.output_bytes,
            "limits": {name: amount / sharing for name, amount in whole.items()},
        }
        reply = self._exchange(request, seconds * (conditions.warm_runs + 1))
        name = str(reply.get("limit"))
        return reply | {"limit": met_limit(name, whole[name]) if name in whole else None}

    def _exchange(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        deadline, received = time.monotonic() + seconds + GRACE_SECONDS, bytearray()
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            while not received.endswith(b"\n") and len(received) < MOST_REPLY_BYTES:
                if self._launcher.stop.is_set():
                    raise Interrupted
                if select.select([self._process.stdout], [], [], POLL_SECONDS)[0]:
                    if not (chunk := os.read(self._process.stdout.fileno(), 1 << 20)):
                        break
                    received += chunk
                elif time.monotonic() > deadline:
                    break
            return dict(json.loads(received))
        except (OSError, TypeError, ValueError):
            self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 2000))
            raise SupervisorLost(self._errors.read().decode(errors="replace").strip()) from None

    def interrupt(self) -> None:
        """From any thread: make it end its run and itself."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        assert self._process.stdout
        self.interrupt()
        try:
            self._process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
            self._remove()
        self._process.stdout.close()
        self._errors.close()
        remove_tree(self.folder)


@dataclass(frozen=True)
class Ended:
    output: str
    # Completes the words "the command ...". None if it succeeded.
    fault: str | None


def run_command(
    workplace: JobConfig,
    grounds: Grounds,
    conditions: Conditions,
    seconds: float,
    started: Callable[[Supervised], object] = lambda _: None,
) -> Ended:
    """Run `conditions.command` once, outside any trial and with a deadline of its own."""
    limits = workplace.limits.model_copy(update={"run_seconds": seconds})
    with contextlib.closing(
        Supervised(replace(workplace, limits=limits), grounds, conditions, None)
    ) as supervisor:
        started(supervisor)
        try:
            supervisor.get_ready()
            reply = supervisor.run(conditions, alone=True)
        except SupervisorLost as lost:
            return Ended(str(lost), "lost its supervisor")
    output, status = str(reply.get("output", "")), reply.get("status")
    if reply["limit"]:
        return Ended(output, reply["limit"])
    if reply.get("timed_out"):
        return Ended(output, f"passed its deadline of {seconds:g} s")
    return Ended(output, None if status == 0 else f"exited with status {status}")
