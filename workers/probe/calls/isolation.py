"""Run a function in a child process that cannot hang, fill the memory or have side effects."""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

MORE_MEMORY_BYTES = 1 << 30
# A varied argument can be another path, host or process than the one that the test meant.
_SIDE_EFFECTS = (
    *("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "os.truncate"),
    *("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.kill", "os.system", "os.exec"),
    *("os.fork", "os.spawn", "os.posix_spawn", "subprocess.", "shutil.", "sqlite3.connect"),
    *("socket.connect", "socket.bind", "socket.send", "socket.get"),
)
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def _exit_on_side_effect(event: str, arguments: tuple[Any, ...]) -> None:
    if event.startswith(_SIDE_EFFECTS) or (event == "open" and arguments[2] & _WRITES):
        os._exit(1)


def _confine() -> None:
    with suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        most = int(sizes.read().split()[5]) * resource.getpagesize() + MORE_MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    silence = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(silence, descriptor)
    sys.dont_write_bytecode = True
    sys.addaudithook(_exit_on_side_effect)


def isolated(work: Callable[[], Any], seconds: float) -> Any:
    """Return `work`'s result through JSON; None after an error, side effect or timeout."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with open(writing, "w", encoding="utf-8") as pipe:
                _confine()
                json.dump(work(), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    deadline, received = time.monotonic() + seconds, b""
    while select.select([reading], [], [], max(0, deadline - time.monotonic()))[0]:
        chunk = os.read(reading, 1 << 16)
        if not chunk:
            break
        received += chunk
    os.close(reading)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    try:
        return json.loads(received)
    except ValueError:
        return None
