"""Record which files and folders of a tree any process opens, with Linux's inotify.

It needs no privilege, nothing inside the sandbox and no access times.
"""

import ctypes
import os
import select
import struct
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

from triage.analysis.jobs.problems import with_remedy

# A mapped file gives no IN_ACCESS, so every open counts as a read.
_IN_OPEN, _IN_Q_OVERFLOW, _IN_ISDIR = 0x20, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")


class CannotWatch(Exception):
    """Not every file could be watched. The message has the cause and the remedy."""


@dataclass
class OpenedPaths:
    """The files and folders that were opened, relative to the tree, whose own path is ""."""

    files: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    # False without inotify, beyond the user's limit of watches, or if events were lost.
    complete: bool = False


@contextmanager
def watch_folders(tree: Path, folders: Iterable[str]) -> Iterator[OpenedPaths]:
    """Watch these folders and the files directly in them. The result is whole after the block."""
    opened = OpenedPaths()
    with ExitStack() as cleanups:
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            events = libc.inotify_init1(os.O_CLOEXEC)
            if events >= 0:
                cleanups.callback(os.close, events)
                watches = {
                    libc.inotify_add_watch(events, os.fsencode(tree / folder), _IN_OPEN): folder
                    for folder in folders
                }
                opened.complete = -1 not in watches
                stopped, stop = os.pipe()
                cleanups.callback(os.close, stopped)
                reader = Thread(target=_collect, args=(events, stopped, watches, opened))
                reader.start()
                cleanups.callback(reader.join)
                cleanups.callback(os.close, stop)
        yield opened


@contextmanager
def watch_files(tree: Path, paths: Collection[str], opened: set[str]) -> Iterator[None]:
    """Add to `opened` those of `paths` that are opened during the block."""
    folders = {os.path.dirname(path) for path in paths if os.path.lexists(tree / path)}
    if not folders or sys.platform != "linux":
        yield
        return
    with watch_folders(tree, folders) as seen:
        yield
    if not seen.complete:
        remedy = "Raise the sysctls in fs.inotify"
        raise CannotWatch(with_remedy("the run's files could not all be watched", remedy))
    opened.update(seen.files.intersection(paths))


def _collect(events: int, stopped: int, watches: dict[int, str], opened: OpenedPaths) -> None:
    """Read events until `stopped` is closed and none is left."""
    poller, seen = select.poll(), set()
    for descriptor in (events, stopped):
        poller.register(descriptor, select.POLLIN)
    while events in dict(poller.poll()):
        chunk, at = os.read(events, 1 << 20), 0
        while at < len(chunk):
            watch, mask, _, length = _EVENT.unpack_from(chunk, at)
            at += _EVENT.size + length
            seen.add((watch, mask, chunk[at - length : at]))
    for watch, mask, name in seen:
        if mask & _IN_Q_OVERFLOW:
            opened.complete = False
        elif mask == _IN_OPEN:
            opened.files.add(os.path.join(watches[watch], os.fsdecode(name.rstrip(b"\0"))))
        elif mask == _IN_OPEN | _IN_ISDIR and not name:
            opened.folders.add(watches[watch])
