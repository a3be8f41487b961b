"""Start a job's processes on its cards: in its image, in the sandbox, or unconfined."""

import json
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from workers.devices.lease import Grant
from workers.isolation import sandbox
from workers.isolation.containers.engines import ContainerEngine, launch_variables
from workers.isolation.mounts import SandboxPolicy
from workers.system.interpreters import BOOT


@dataclass(frozen=True)
class StartedProcess:
    """A running process, and how well it is isolated."""

    process: "subprocess.Popen[bytes]"
    # It has /tmp to itself, and no network unless it was given one.
    confined: bool
    # Ends what killing the process would leave running.
    remove: Callable[[], None] = lambda: None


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

    def start(
        self,
        command: Sequence[str],
        policy: SandboxPolicy,
        cwd: Path,
        variables: dict[str, str],
        scratch: Path,
        **options: Any,
    ) -> StartedProcess:
        """Start `command`, whose first word is Python. The policy must let it read `scratch`."""
        variables = variables | self.grant.variables
        if self.engine:
            entry = scratch / "entry"
            plan = {"command": command, "folder": str(cwd), "variables": variables}
            entry.write_text(json.dumps(plan))
            entering = [command[0], str(BOOT), "enter", str(entry)]
            launch = self.engine.launch(entering, policy, self.grant)
            process = subprocess.Popen(launch.line, env=launch_variables(), **options)
            return StartedProcess(process, self.engine.confines, launch.remove)
        if self.sandboxed:
            nodes = self.grant.nodes
            return StartedProcess(
                sandbox.start(command, policy, cwd, variables, nodes, **options), True
            )
        return StartedProcess(subprocess.Popen(command, cwd=cwd, env=variables, **options), False)
