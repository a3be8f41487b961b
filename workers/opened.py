"""Which files any process opens while a run lasts, as Linux's inotify reports it."""

import ctypes
import os
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from triage.jobs.problems import with_remedy

_IN_OPEN, _IN_DONT_FOLLOW, _IN_ONESHOT = 0x20, 0x2000000, 0x80000000
_EVENT = struct.Struct("iIII")


class CannotWatch(Exception):
    """The message has the cause and the remedy."""


@contextmanager
def watching(tree: Path, paths: Collection[str], opened: set[str]) -> Iterator[None]:
    """Adds to `opened` those of `paths` that are opened during the block."""
    if not paths or sys.platform != "linux":
        yield
        return
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor = _checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
    try:
        watches = {}
        for path in paths:
            if os.path.lexists(tree / path):
                name, mask = os.fsencode(tree / path), _IN_OPEN | _IN_DONT_FOLLOW | _IN_ONESHOT
                watches[_checked(libc.inotify_add_watch(descriptor, name, mask))] = path
        yield
        opened.update(watches[number] for number in _open_events(descriptor))
    finally:
        os.close(descriptor)


def _checked(result: int) -> int:
    if result < 0:
        cause = f"the run's files cannot be watched ({os.strerror(ctypes.get_errno())})"
        remedy = "Raise the sysctls fs.inotify.max_user_instances and max_user_watches"
        raise CannotWatch(with_remedy(cause, remedy))
    return result


def _open_events(descriptor: int) -> Iterator[int]:
    with suppress(BlockingIOError):
        while events := os.read(descriptor, 1 << 16):
            offset = 0
            while offset < len(events):
                number, mask, _, length = _EVENT.unpack_from(events, offset)
                offset += _EVENT.size + length
                if mask & _IN_OPEN:
                    yield number
