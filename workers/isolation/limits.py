"""The memory, processes and disk that a run may use on this machine."""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from triage.base.settings import Limits

_CGROUPS = Path("/sys/fs/cgroup")


@cache
def machine_memory(cgroups: Path = _CGROUPS, membership: Path = Path("/proc/self/cgroup")) -> int:
    """In bytes: the machine's, or less where a cgroup above this process allows less."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, name = line.split(":", 2)
        file = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents) if file else ():
            with suppress(OSError, ValueError):
                sizes.append(int((cgroups / controller / folder / str(file)).read_text()))
    return min(sizes)


def allowance(limits: Limits, folder: Path) -> dict[str, int]:
    """By the name of its setting, each limit for runs that work in `folder`."""
    return {
        "memory_mib": limits.memory_mib or machine_memory() * 3 // 4 >> 20,
        "processes": limits.processes,
        "disk_mib": limits.disk_mib or shutil.disk_usage(folder).free // 2 >> 20,
    }
