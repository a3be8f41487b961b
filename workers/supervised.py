"""Our end of a probe supervisor: a process, in the sandbox, that runs tests on request."""

import contextlib
import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from triage.jobs.spec import Workplace
from triage.jobs.trials import Conditions
from workers import sandbox
from workers.checkout import Checkout
from workers.environment import environment_for
from workers.folders import remove_tree
from workers.interpreters import BOOT, PROBE

# The supervisor keeps the deadline; this much later we stop waiting for it to.
GRACE_SECONDS = 20
MOST_REPLY_BYTES = 256 << 20


class SupervisorLost(Exception):
    """It died, hung or spoke nonsense; the message has its last words."""


class Supervised:
    """With `preload`, runs are forks of a process that has imported those files' libraries."""

    def __init__(
        self,
        workplace: Workplace,
        checkout: Checkout,
        conditions: Conditions,
        preload: tuple[str, ...] | None,
    ) -> None:
        self.limits = workplace.limits
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=checkout.tree.parent))
        scratch = {name: str(self.folder / name) for name in ("home", "tmp")}
        for name in (*scratch, "records"):
            (self.folder / name).mkdir()
        command = [conditions.python, str(BOOT), "supervisor"]
        self.sandboxed = workplace.sandbox.enabled and sandbox.available()
        if self.sandboxed:
            scratch["system-tmp"] = "/tmp"
            readable = [PROBE, checkout.drafts.folder, checkout.drafts.borrowed]
            readable.append(checkout.tree.with_name("pytest.ini"))
            folders = workplace.interpreter(conditions.python).folders + workplace.sandbox.readable
            command = sandbox.sandboxed(
                command, [*folders, *readable], [checkout.tree, self.folder]
            )
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            command,
            cwd=checkout.tree,
            env=environment_for(conditions, workplace, checkout.tree, self.folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            # Ctrl-C is ours to handle; a test that saw it would be recorded as failing.
            start_new_session=True,
        )
        self._setup = {
            "tree": str(checkout.tree),
            "records": str(self.folder / "records"),
            "scratch": scratch,
            "preload": preload,
            "libraries": workplace.profile.libraries,
        }
        self.loaded: frozenset[str] = frozenset()

    def get_ready(self) -> bool:
        """Wait for the imports, and say whether it may fork."""
        ready = self._exchange(self._setup, self.limits.run_seconds)
        self.loaded = frozenset(ready["loaded"])
        return bool(ready["can_fork"])

    def run(self, conditions: Conditions) -> dict[str, Any]:
        seconds = min(conditions.seconds or self.limits.run_seconds, self.limits.run_seconds)
        in_order = () if conditions.whole_files else (*conditions.before, conditions.target)
        request = {
            "target": conditions.target,
            "order": list(filter(None, in_order)),
            "files": conditions.test_files,
            "collect_only": conditions.collect_only,
            "framework": conditions.framework,
            "command": conditions.command,
            "folder": conditions.folder,
            "seed": conditions.seed,
            "warm_runs": conditions.warm_runs,
            "forget": conditions.forget,
            "instruments": conditions.instruments,
            "seconds": seconds,
            "output_bytes": self.limits.output_bytes,
        }
        return self._exchange(request, seconds * (conditions.warm_runs + 1))

    def _exchange(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        deadline, received = time.monotonic() + seconds + GRACE_SECONDS, bytearray()
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            while not received.endswith(b"\n") and len(received) < MOST_REPLY_BYTES:
                waiting = max(0, deadline - time.monotonic())
                ready = select.select([self._process.stdout], [], [], waiting)[0]
                if not ready or not (chunk := os.read(ready[0].fileno(), 1 << 20)):
                    break
                received += chunk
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
            self._process.wait(timeout=2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()
        self._errors.close()
        remove_tree(self.folder)
