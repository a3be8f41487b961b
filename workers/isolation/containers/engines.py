"""Find this host's container engine, and have it fetch, start and remove."""

import os
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from threading import Event

from triage.base.errors import InputError, ServiceError
from triage.base.settings import ContainerSettings
from workers.devices.lease import Grant
from workers.isolation import sandbox
from workers.isolation.containers.command_lines import Container, engine_line, template_line
from workers.isolation.mounts import SandboxPolicy
from workers.system.programs import ask

_SECONDS = 30
# All that an engine or a launcher gets of ours. A launcher may hand these on to the test.
_OWN_VARIABLES = (
    *("PATH", "HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DOCKER_HOST"),
    *("DOCKER_CONTEXT", "DOCKER_CONFIG", "CONTAINERS_*", "DBUS_SESSION_BUS_ADDRESS"),
)


def find_engine(settings: ContainerSettings) -> str | None:
    """The name of the program that runs containers here, if one works."""
    if settings.launcher:
        return settings.launcher[0] if shutil.which(settings.launcher[0]) else None
    names = [settings.engine] if settings.engine else ["docker", "podman"]
    # A client without its daemon, or without the right to reach it, fails here.
    working = (n for n in names if shutil.which(n) and ask([n, "info"], _SECONDS).status == 0)
    return next(working, None)


def launch_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in _OWN_VARIABLES)
    }


@dataclass(frozen=True)
class Launch:
    line: list[str]
    # Ends a container that has outlived its client.
    removal: list[str]

    def remove(self) -> None:
        if self.removal:
            ask(self.removal, _SECONDS, launch_variables())


@dataclass(frozen=True)
class Engine:
    """Ready to run one image."""

    program: str
    image: str
    settings: ContainerSettings

    @classmethod
    def fetch(cls, image: str, settings: ContainerSettings, stop: Event | None) -> "Engine":
        program = find_engine(settings)
        if program is None:
            raise InputError(
                f"this host has no working container engine to run {image}; "
                "install Docker or Podman, or correct containers.launcher"
            )
        inspect = [program, "image", "inspect", image]
        if not settings.launcher and ask(inspect, _SECONDS).status != 0:
            pulled = ask([program, "pull", "--quiet", image], settings.pull_seconds, stop=stop)
            if pulled.status != 0:
                raise ServiceError(
                    f"{program} cannot pull {image} ({pulled.complaint}); "
                    "log this host in to its registry"
                )
        return cls(program, image, settings)

    def content(self) -> str:
        """Changes when the image's name is given to another. A launcher cannot be asked."""
        inspect = [self.program, "image", "inspect", "--format={{.Id}}", self.image]
        return "" if self.settings.launcher else ask(inspect, _SECONDS).output

    @property
    def confines(self) -> bool:
        """What a launcher of the operator's does is not known."""
        return not self.settings.launcher

    def launch(self, command: Sequence[str], reach: SandboxPolicy, grant: Grant) -> Launch:
        devices = tuple(sandbox.device_binds(names=grant.nodes)[2::3])
        container = Container(self.image, f"triage-{uuid.uuid4().hex}", reach, grant, devices)
        if self.settings.launcher:
            return Launch(template_line(self.settings.launcher, container, command), [])
        line = engine_line(self.program, container, self.settings.options, command)
        return Launch(line, [self.program, "rm", "--force", container.name])
