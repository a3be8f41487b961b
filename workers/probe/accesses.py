"""Report each access to a file, a port or an SQLite database, just before it is made.

A path is named from its root, as in `checkout/out/a.txt` or `home/.tool`, and a port `port/8080`.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import threading
import weakref
from collections.abc import Callable
from os import fsdecode
from os.path import abspath
from typing import Any, NamedTuple

from .import_hooks import when_imported

_SYSTEM_ROOTS = {"system-tmp": "/tmp", "var-tmp": "/var/tmp", "shm": "/dev/shm"}
# Python and pytest keep these safe for several processes.
_MANAGED = re.compile(
    r"(^|/)(__pycache__|\.pytest_cache|\.hypothesis|pytest-of-[^/]*|popen-gw\d)(/|$)"
)
# By audit event: the action, and the positions of the path and of a `dir_fd` that it starts from.
_PATH_EVENTS = {
    "os.remove": [("remove", 0, 1)],
    "os.rmdir": [("remove", 0, 1)],
    "shutil.rmtree": [("remove", 0, 1)],
    "os.rename": [("remove", 0, 2), ("write", 1, 3)],
    "os.link": [("write", 1, 3)],
    "os.symlink": [("write", 1, 2)],
    "os.mkdir": [("write", 0, 2)],
    "os.chmod": [("write", 0, 2)],
    "os.listdir": [("list", 0, 1)],
    "os.scandir": [("list", 0, 1)],
}
_SQL_ACTIONS = {
    **dict.fromkeys(("SELECT", "PRAGMA", "WITH"), "read"),
    **dict.fromkeys(("DROP", "DELETE"), "remove"),
    **dict.fromkeys(("COMMIT", "END", "ROLLBACK"), "commit"),
    "BEGIN": "begin",
}


class Access(NamedTuple):
    """`kind` is file, port or database. The action "empty" precedes a write that truncates."""

    kind: str
    name: str
    action: str
    # Does what the call does before it writes, for a process that is to be held halfway.
    begin: Callable[[], object] | None = None


class AccessWatcher:
    """Calls `report` for each access that this process makes while `active` is set."""

    def __init__(self, tree: str, report: Callable[[Access], None]) -> None:
        self.report, self.active = report, False
        self.process, self.local = os.getpid(), threading.local()
        own = {"checkout": tree, "home": os.environ.get("HOME"), "tmp": os.environ.get("TMPDIR")}
        self.roots = {name: f"{path}/" for name, path in {**own, **_SYSTEM_ROOTS}.items() if path}
        self.bound: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        sys.addaudithook(self.audit)
        self.watch_stat()
        when_imported("socket", self.watch_closing)
        when_imported("sqlite3", self.watch_statements)

    def guarded(self, handle: Callable[..., None], *arguments: Any) -> None:
        """Call a handler, unless one is running. A bad argument is for the real call to refuse."""
        if self.active and os.getpid() == self.process and not getattr(self.local, "busy", False):
            self.local.busy = True
            try:
                with contextlib.suppress(LookupError, OSError, TypeError, ValueError):
                    handle(*arguments)
            finally:
                self.local.busy = False

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self.guarded(self.opened, *arguments)
        elif event in ("socket.bind", "socket.connect"):
            self.guarded(self.addressed, event == "socket.bind", *arguments)
        for action, path, start in _PATH_EVENTS.get(event, ()):
            if arguments[start : start + 1] in ((), (None,), (-1,)):
                self.guarded(self.touched, "file", arguments[path], action)

    def touched(self, kind: str, path: Any, action: str, begin: Any = None) -> None:
        path = abspath(fsdecode(path))
        if action == "read" and path.endswith((".py", ".pyc")):
            return
        for root, folder in self.roots.items():
            if path.startswith(folder):
                if not _MANAGED.search(path[len(folder) :]):
                    self.report(Access(kind, f"{root}/{path[len(folder) :]}", action, begin))
                return

    def opened(self, path: Any, mode: str | None, flags: int) -> None:
        if mode and flags & os.O_TRUNC:
            self.touched("file", path, "empty")
            self.touched("file", path, "write", lambda: os.close(os.open(path, flags, 0o666)))
        else:
            self.touched("file", path, "write" if flags & (os.O_WRONLY | os.O_RDWR) else "read")

    def addressed(self, binds: bool, connection: Any, address: Any) -> None:
        if not isinstance(address, tuple):
            self.touched("file", address, "write")
        elif address[1]:
            self.report(Access("port", f"port/{address[1]}", "write"))
            if binds:
                self.bound[connection] = address[1]

    def closed(self, connection: Any) -> None:
        self.report(Access("port", f"port/{self.bound.pop(connection)}", "remove"))

    def watch_stat(self) -> None:
        """See `os.path.exists` and its like, which raise no audit event."""
        real = os.stat

        @functools.wraps(real)
        def stat(path: Any, **options: Any) -> os.stat_result:
            if options.get("dir_fd") is None:
                self.guarded(self.touched, "file", path, "read")
            return real(path, **options)

        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if real in supported:
                supported.add(stat)
        os.stat = stat
        if sys.version_info < (3, 11):
            import pathlib

            pathlib._NormalAccessor.stat = staticmethod(stat)

    def watch_closing(self, socket: Any) -> None:
        real = socket.socket.close

        def close(connection: Any) -> None:
            self.guarded(self.closed, connection)
            real(connection)

        socket.socket.close = close

    def watch_statements(self, sqlite3: Any) -> None:
        real = sqlite3.connect

        @functools.wraps(real)
        def connect(database: Any, *arguments: Any, **options: Any) -> Any:
            name = re.sub(r"^file:(//)?|\?.*", "", fsdecode(database))
            if name in ("", ":memory:") or "mode=memory" in fsdecode(database):
                return real(database, *arguments, **options)
            path = abspath(name)

            def executing(statement: str) -> None:
                word = "".join(re.findall(r"[A-Z]+", statement[:80].upper())[:1])
                self.guarded(self.touched, "database", path, _SQL_ACTIONS.get(word, "write"))

            self.guarded(self.touched, "database", path, "read")
            connection = real(database, *arguments, **options)
            connection.set_trace_callback(executing)
            return connection

        sqlite3.connect = sqlite3.dbapi2.connect = connect
