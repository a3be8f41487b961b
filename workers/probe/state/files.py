"""A watch on the files that a test adds, changes or removes."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import partial
from io import FileIO
from os import lstat, mkdir, rmdir, scandir, unlink
from stat import S_ISDIR, S_ISREG
from typing import Any

from ..scratch import NOT_STATE, SHARED_FOLDERS
from .changes import POSSIBLE, ObjectPath, StateChange, Watch

MOST_ENTRIES = 40_000
MOST_BYTES_KEPT = 4 << 20
WRITING = os.O_WRONLY | os.O_RDWR
# The audit events that change a path, and which of their arguments are paths.
EVENTS = {"open": 1, "os.mkdir": 1, "os.remove": 1, "os.rename": 2, "sqlite3.connect": 1}


def roots_of(tree: str) -> dict[str, str]:
    """Return the watched folders by name, the innermost first."""
    own = {"tmp": os.environ.get("TMPDIR"), "home": os.environ.get("HOME"), "checkout": tree}
    return {**{name: path for name, path in own.items() if path}, "system-tmp": "/tmp"}


def _entries(folder: str) -> Iterator[str]:
    with contextlib.suppress(OSError), scandir(folder) as entries:
        for entry in entries:
            if entry.name not in NOT_STATE:
                yield entry.path
                if entry.is_dir(follow_symlinks=False):
                    yield from _entries(entry.path)


def _mode(path: str) -> int:
    try:
        return lstat(path).st_mode
    except OSError:
        return 0


def _content(path: str) -> bytes | None:
    if not S_ISREG(_mode(path)) or lstat(path).st_size > MOST_BYTES_KEPT:
        return None
    with FileIO(path) as file:
        return file.readall()


def _remove(path: str) -> None:
    if S_ISDIR(_mode(path)):
        with scandir(path) as entries:
            for inner in [entry.path for entry in entries]:
                _remove(inner)
        rmdir(path)
    elif _mode(path):
        unlink(path)


def _write(path: str, content: bytes) -> None:
    missing = []
    folder = path.rpartition("/")[0]
    while not _mode(folder):
        missing.append(folder)
        folder = folder.rpartition("/")[0]
    for folder in reversed(missing):
        mkdir(folder)
    with FileIO(path, "w") as file:
        file.write(content)


class FilesWatch(Watch):
    """Watches the run's folders for files that are added, changed or removed.

    Listings show what any process added. Contents are kept only of what this process is about to
    change, and the shared /tmp is watched in that way alone.
    """

    place = ObjectPath("files")

    def __init__(self, roots: dict[str, str]) -> None:
        self.roots = roots
        self.listed = {name: self.listing(name) for name in roots if name != "system-tmp"}
        # None for a path that did not exist.
        self.touched: dict[str, bytes | None] = {}
        self.listening = True
        sys.addaudithook(self.audited)

    def may_report(self, key: str) -> bool:
        """Never, since checking the files after every line would be too slow."""
        return False

    def listing(self, name: str) -> set[str]:
        """Return a root's paths, or none if it is too large to list."""
        paths = {path for path, _ in zip(_entries(self.roots[name]), range(MOST_ENTRIES))}
        return {self.roots[name], *paths} if len(paths) < MOST_ENTRIES else set()

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.listening or event not in EVENTS:
            return
        # A path that is relative to a descriptor cannot be placed.
        relative = event not in ("open", "sqlite3.connect") and arguments[-1] not in (-1, None)
        if relative or (event == "open" and not arguments[2] & WRITING):
            return
        for given in arguments[: EVENTS[event]]:
            with contextlib.suppress(Exception):
                path = os.path.abspath(os.fsdecode(given))
                if path in self.touched or not self.place_of(path):
                    continue
                if not _mode(path):
                    self.touched[path] = None
                elif (content := _content(path)) is not None:
                    self.touched[path] = content

    def place_of(self, path: str) -> str | None:
        for name, root in self.roots.items():
            if path.startswith(f"{root}/"):
                parts = path[len(root) + 1 :].split("/")
                ours = parts[0].startswith("pytest-of-") or not NOT_STATE.isdisjoint(parts)
                return None if ours else "/".join([name, *parts])
        return None

    def added(self) -> list[str]:
        """Return the outermost new paths, looking inside the folders that many programs share."""
        new = {path for path, old in self.touched.items() if old is None and _mode(path)}
        for name, before in self.listed.items():
            new |= self.listing(name) - before if before else set()
        new -= {f"{self.roots.get('home')}/{folder}" for folder in SHARED_FOLDERS}
        return sorted(path for path in new if path.rpartition("/")[0] not in new)

    def changes(self) -> Iterator[StateChange]:
        self.listening = False
        for path in self.added():
            if place := self.place_of(path):
                what = "folder" if S_ISDIR(_mode(path)) else "file"
                yield self.change(what, place, "added", partial(_remove, path))
        for path, old in self.touched.items():
            if old is not None and _content(path) != old and (place := self.place_of(path)):
                how = "changed" if _mode(path) else "removed"
                yield self.change("file", place, how, partial(_write, path, old))

    def change(self, kind: str, place: str, how: str, undo: Any) -> StateChange:
        return StateChange(
            kind, f"the {kind} {place} ({how})", undo, self.place, place, how, rank=POSSIBLE
        )
