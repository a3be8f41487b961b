"""File locks, which exclude other threads and processes alike and end when their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def file_lock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Lock a file for the block, creating it and its folder, and updating its modification time.

    Yields whether the lock was taken, which it always is unless `wait` is false.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        yield _lock(file.fileno(), shared, wait)


@contextmanager
def folder_lock(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Lock an existing folder for the block. Yields whether the lock was taken."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield _lock(descriptor, False, wait)
    finally:
        os.close(descriptor)


def try_lock_folder(folder: Path, *, shared: bool = False, open_flags: int = 0) -> int | None:
    """Return a descriptor that locks an existing folder until it is closed, or None if it is held.

    This needs no right to write, so it works between users and on a read-only folder.
    """
    descriptor, locked = os.open(folder, os.O_RDONLY | open_flags), False
    try:
        locked = _lock(descriptor, shared, wait=False)
    finally:
        if not locked:
            os.close(descriptor)
    return descriptor if locked else None


def _lock(descriptor: int, shared: bool, wait: bool) -> bool:
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
