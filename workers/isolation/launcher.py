"""Start a job's processes on its cards: in its image, in the sandbox, or unconfined."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from triage.analysis.jobs.spec import Interrupted
from workers.devices.lease import Grant
from workers.isolation import sandbox
from workers.isolation.containers.engines import ContainerEngine, ContainerLaunch, launch_variables
from workers.isolation.mounts import SandboxPolicy
from workers.system.interpreters import BOOT


@dataclass(eq=False)
class Launcher:
    """Starts all the processes of one pool. Its grant changes from job to job."""

    sandboxed: bool
    engine: ContainerEngine | None
    # Set while the job is being interrupted.
    stop: Event
    grant: Grant = field(default_factory=Grant)
    # How many runs share the limits on memory, processes and disk.
    runs_at_once: int = 1
    # True while the pool waits for runs whose results it no longer wants.
    cancelling: bool = False

    def check_not_interrupted(self) -> None:
        """Raise Interrupted if the job or its runs are to end. Whatever waits must poll this."""
        if self.cancelling or self.stop.is_set():
            raise Interrupted

    @property
    def confines(self) -> bool:
        """Whether a process has /tmp to itself, and no network unless it is given one."""
        return self.engine.confines if self.engine else self.sandboxed

    def start(
        self,
        command: Sequence[str],
        policy: SandboxPolicy,
        cwd: Path,
        variables: dict[str, str],
        scratch: Path,
        **options: Any,
    ) -> tuple["subprocess.Popen[bytes]", ContainerLaunch | None]:
        """Start `command`, whose first word is Python. Return it, and its container if any.

        The policy must let it read `scratch`.
        """
        variables = variables | self.grant.variables
        if self.engine:
            entry = scratch / "entry"
            plan = {"command": command, "folder": str(cwd), "variables": variables}
            entry.write_text(json.dumps(plan))
            entering = [command[0], str(BOOT), "enter", str(entry)]
            launch = self.engine.launch(entering, policy, self.grant)
            return subprocess.Popen(launch.line, env=launch_variables(), **options), launch
        if self.sandboxed:
            return sandbox.start(command, policy, cwd, variables, self.grant.nodes, **options), None
        return subprocess.Popen(command, cwd=cwd, env=variables, **options), None
