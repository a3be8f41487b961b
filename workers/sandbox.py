"""bubblewrap: no network, none of our state, and only the run's own folders writable."""

import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys")
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


def _binds(option: str, paths: Iterable[str | Path]) -> list[str]:
    return [part for path in paths for part in (option, str(path), str(path))]


def sandboxed(
    command: list[str], readable: Iterable[str | Path], writable: Iterable[Path]
) -> list[str]:
    return [
        "bwrap",
        *_ISOLATION,
        *_binds("--ro-bind-try", _SYSTEM),
        *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"),
        *_binds("--ro-bind-try", readable),
        *_binds("--bind", writable),
        "--",
        *command,
    ]


@cache
def available() -> bool:
    """Some hosts have bubblewrap but forbid the namespaces that it needs."""
    if shutil.which("bwrap") is None:
        return False
    return subprocess.run(sandboxed(["true"], (), ()), capture_output=True).returncode == 0
