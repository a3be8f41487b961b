"""The bubblewrap sandbox: no network, none of our state, and only the run's folders writable."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from workers.devices.inventory import DEVICE_NODES
from workers.isolation.mounts import SandboxPolicy, mount_arguments

_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


def device_files(patterns: Sequence[str] = DEVICE_NODES, folder: str = "/dev") -> list[str]:
    """Return the paths of this host's device files whose names match the patterns."""
    names = sorted(name for pattern in patterns for name in glob.glob(pattern, root_dir=folder))
    return [f"/dev/{name}" for name in names]


def start(
    command: Sequence[str],
    policy: SandboxPolicy,
    cwd: Path,
    variables: Mapping[str, str],
    devices: Sequence[str] = DEVICE_NODES,
    **options: Any,
) -> "subprocess.Popen[bytes]":
    """Start a sandboxed process, as Popen would. It dies with the thread that calls this."""
    arguments = [*_ISOLATION, *(["--share-net"] if policy.network else [])]
    arguments += ["--dev", "/dev"]
    arguments += [part for file in device_files(devices) for part in ("--dev-bind", file, file)]
    arguments += ["--proc", "/proc", *mount_arguments(policy), "--chdir", str(cwd)]
    # In bubblewrap's own environment a loader variable would act outside the sandbox, and on its
    # command line a key would show in `ps`.
    arguments += [part for pair in variables.items() for part in ("--setenv", *pair)]
    if any("\0" in argument for argument in arguments):
        raise ValueError("embedded null byte")
    with tempfile.TemporaryFile() as file:
        file.write(b"".join(os.fsencode(argument) + b"\0" for argument in arguments))
        file.seek(0)
        line = [shutil.which("bwrap") or "bwrap", "--args", str(file.fileno()), "--", *command]
        return subprocess.Popen(line, env={}, pass_fds=[file.fileno()], **options)


@cache
def why_unavailable() -> str | None:
    """Return one line with the cause and the remedy, or None if the sandbox works here."""
    if sys.platform != "linux":
        return "the sandbox needs Linux; run triage on a Linux machine"
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed; install the package bubblewrap"
    try:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        process = start(["/bin/sh", "-c", ":"], SandboxPolicy(), Path("/"), {}, **streams)
    except OSError as error:
        return f"bubblewrap does not start ({error.strerror}); install the package bubblewrap again"
    message = " ".join(process.communicate()[1].decode(errors="replace").split())
    if process.returncode == 0:
        return None
    return (
        f"bubblewrap cannot make a sandbox here ({message or 'it printed nothing'}); "
        "allow it user namespaces, as docs/security.md describes"
    )


def available() -> bool:
    return why_unavailable() is None
