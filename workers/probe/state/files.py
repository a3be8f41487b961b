"""A watch on the files that a test adds, changes or removes."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import FileIO
from os import listdir, lstat, mkdir, readlink, rmdir, scandir, unlink
from stat import S_ISDIR, S_ISREG
from typing import Any

from ..scratch import NOT_STATE, SHARED_FOLDERS
from .changes import POSSIBLE, ObjectPath, Stack, StateChange, Watch, own_frames
from .sharing import SharedObjects

MOST_ENTRIES = 40_000
MOST_BYTES_KEPT = 4 << 20
MOST_KEPT_OF_A_FOLDER = 500
WRITING = os.O_WRONLY | os.O_RDWR
# The audit events that change a path, and which of their arguments are paths.
EVENTS = {
    **dict.fromkeys(("open", "sqlite3.connect", "os.truncate"), (0,)),
    **dict.fromkeys(("os.mkdir", "os.remove", "os.rmdir", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.symlink", "os.link"), (1,)),
    "os.rename": (0, 1),
}
_WITHOUT_DESCRIPTOR = ("open", "sqlite3.connect", "os.truncate")
_REMOVING_A_FOLDER = ("os.rmdir", "shutil.rmtree", "os.rename")
# How a description begins a path under each root.
_WRITTEN = {"checkout": "", "home": "~/", "tmp": "$TMPDIR/", "system-tmp": "/tmp/", "root": "/"}
# pytest makes these for each test. What a wider fixture keeps inside them does count.
_PYTESTS_OWN = re.compile(r"pytest-of-[^/]*(/[^/]*(/(\.lock|[^/]*(\d|current)))?)?")
_ABOVE_TEST_FOLDERS = re.compile(r".*/pytest-of-[^/]*(/[^/]*)?")
_NOT_FILES = re.compile(r"/(proc|sys|dev(?!/shm/))/")
FOLDER: Any = object()


class RunFolders:
    """Names the run's paths by places, such as `home/.cache/tool`."""

    def __init__(self, tree: str) -> None:
        own = {"tmp": os.environ.get("TMPDIR"), "home": os.environ.get("HOME"), "checkout": tree}
        self.own = {name: path for name, path in own.items() if path}
        # The innermost first.
        self.roots = {**self.own, "system-tmp": "/tmp", "root": ""}
        self.random_names: list[str] = []
        sys.addaudithook(self.audited)

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("tempfile.mkdtemp", "tempfile.mkstemp") and type(arguments[0]) is str:
            self.random_names.append(arguments[0].rpartition("/")[2])

    def place_of(self, path: str) -> str | None:
        """Return the path's place, or None if it is no state of the project's."""
        if _NOT_FILES.match(path) or path.startswith(f"{sys.pycache_prefix}/"):
            return None
        name, root = next(pair for pair in self.roots.items() if path.startswith(f"{pair[1]}/"))
        rest = path[len(root) + 1 :]
        ignored = _PYTESTS_OWN.fullmatch(rest) or not NOT_STATE.isdisjoint(rest.split("/"))
        return None if ignored else f"{name}/{rest}"

    def path_of(self, place: str) -> str:
        root, _, rest = place.partition("/")
        return f"{self.roots.get(root)}/{rest}"

    def in_every_run(self, place: str) -> str:
        """Return the place with each of tempfile's random names replaced by its number."""
        names = self.random_names
        parts = (f"<{names.index(part)}>" if part in names else part for part in place.split("/"))
        return "/".join(parts)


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


def _write(path: str, content: Any) -> None:
    missing = []
    folder = path if content is FOLDER else path.rpartition("/")[0]
    while folder and not _mode(folder):
        missing.append(folder)
        folder = folder.rpartition("/")[0]
    for folder in reversed(missing):
        mkdir(folder)
    if content is not FOLDER:
        with FileIO(path, "w") as file:
            file.write(content)


class FilesWatch(Watch):
    """Watches for files and folders that are added, changed or removed.

    Listings of the run's own folders show what any process added. Contents are kept only of what
    this process is about to change, and all other folders are watched in that way alone.
    """

    place = ObjectPath("files")

    def __init__(
        self, folders: RunFolders, shared: SharedObjects, own_file: Callable[[str], str | None]
    ) -> None:
        self.folders, self.shared, self.own_file = folders, shared, own_file
        self.listed = {root: _listing(root) for root in folders.own.values()}
        # Each path's earlier contents, FOLDER, or None if it did not exist.
        self.touched: dict[str, Any] = {}
        self.stacks: dict[str, Stack] = {}
        for path in open_files():
            if path.startswith(tuple(f"{root}/" for root in folders.own.values())):
                self.remember(path)
        self.listening = True
        sys.addaudithook(self.audited)

    def may_report(self, key: str) -> bool:
        """Never, since checking the files after every line would be too slow."""
        return False

    def stop(self) -> None:
        self.listening = False

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.listening or event not in EVENTS:
            return
        # A path that is relative to a descriptor cannot be placed.
        last = arguments[-1]
        relative = event not in _WITHOUT_DESCRIPTOR and type(last) is int and last >= 0
        if relative or (event == "open" and not arguments[2] & WRITING):
            return
        for index in EVENTS[event]:
            with contextlib.suppress(Exception):
                path = os.path.abspath(os.fsdecode(arguments[index]))
                if not S_ISDIR(_mode(path)):
                    self.remember(path)
                elif event in _REMOVING_A_FOLDER:
                    for each in (path, *itertools.islice(_entries(path), MOST_KEPT_OF_A_FOLDER)):
                        self.remember(each)

    def remember(self, path: str) -> None:
        if path in self.touched or not self.folders.place_of(path):
            return
        mode = _mode(path)
        content = FOLDER if S_ISDIR(mode) else _content(path)
        if content is not None or not mode:
            self.touched[path] = content
            self.stacks[path] = own_frames(sys._getframe(), None, self.own_file)

    def added(self) -> list[str]:
        """Return the outermost new paths, looking inside the folders that many programs share."""
        new = {path for path, old in self.touched.items() if old is None and _mode(path)}
        for root, before in self.listed.items():
            new |= _listing(root) - before if before else set()
        new -= {f"{self.folders.own.get('home')}/{folder}" for folder in SHARED_FOLDERS}
        new -= {path for path in new if _ABOVE_TEST_FOLDERS.fullmatch(path)}
        return sorted(path for path in new if path.rpartition("/")[0] not in new)

    def changes(self) -> Iterator[StateChange]:
        for path in self.added():
            what = "folder" if S_ISDIR(_mode(path)) else "file"
            yield from self.change(what, path, "added", partial(_remove, path))
        gone = {path for path, old in self.touched.items() if old is FOLDER and not _mode(path)}
        for path, old in list(self.touched.items()):
            if old is None or path.rpartition("/")[0] in gone:
                continue
            if path in gone:
                yield from self.change("folder", path, "removed", partial(self.put_back, path))
            elif old is not FOLDER and _content(path) != old:
                how = "changed" if _mode(path) else "removed"
                yield from self.change("file", path, how, partial(_write, path, old))

    def put_back(self, folder: str) -> None:
        for path, old in self.touched.items():
            if old is not None and f"{path}/".startswith(f"{folder}/"):
                _write(path, old)

    def change(self, kind: str, path: str, how: str, undo: Any) -> Iterator[StateChange]:
        if place := self.folders.place_of(path):
            root, _, rest = place.partition("/")
            yield StateChange(
                *(kind, f"the {kind} {_WRITTEN[root]}{rest} ({how})", undo),
                *(self.place._replace(sharer=self.shared.sharer_of_path(path)), place, how),
                rank=POSSIBLE,
                stack=self.stacks.get(path, ()),
                identity=self.folders.in_every_run(place),
            )


def open_files() -> Iterator[str]:
    """Yield the files that are open already, since no event tells of writing to those."""
    with contextlib.suppress(OSError):
        for descriptor in listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if S_ISREG(_mode(path := readlink(f"/proc/self/fd/{descriptor}"))):
                    yield path


def _listing(root: str) -> set[str]:
    """Return a folder's paths, or none if it is too large to list."""
    paths = set(itertools.islice(_entries(root), MOST_ENTRIES))
    return {root, *paths} if len(paths) < MOST_ENTRIES else set()
