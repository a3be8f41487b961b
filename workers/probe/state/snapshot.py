"""Take a snapshot of the process's state before a test, and compare it afterwards."""

from __future__ import annotations

import contextlib
import importlib._bootstrap
import sys
from collections.abc import Callable
from typing import Any

from .changes import StateChange, Watch
from .files import FilesWatch
from .objects import AttributesWatch
from .process import EnvironWatch, MocksWatch, ModulesWatch
from .settings import is_config, watches_on_settings
from .walker import Walker

_bootstrap: Any = importlib._bootstrap


class StateSnapshot:
    """All the watches around one test. A module that it imports is watched from then on."""

    def __init__(self, roots: dict[str, str], is_own: Callable[[Any], bool], libraries: bool):
        self.libraries = libraries
        self.walker = Walker(is_own)
        self.imported: set[str] = set()
        self.unwatched: list[str] = []
        self.depth = 0
        self.mocks = MocksWatch()
        # In the order of undoing. The files come last, when no mock is in their way any more.
        self.process = [self.mocks, EnvironWatch(), ModulesWatch(self.imported, is_own, libraries)]
        self.settings: list[Watch] = []
        self.watch_modules(dict(sys.modules))
        self.files = FilesWatch(roots)
        self.load = _bootstrap._load_unlocked
        _bootstrap._load_unlocked = self.load_and_watch

    def watch_modules(self, modules: dict[str, Any]) -> None:
        self.settings += watches_on_settings(modules, sys.modules)
        self.walker.walk({k: v for k, v in modules.items() if not is_config(v)}, self.libraries)

    def load_and_watch(self, spec: Any) -> Any:
        self.depth += 1
        try:
            return self.load(spec)
        finally:
            self.depth -= 1
            self.imported.add(spec.name)
            self.unwatched.append(spec.name)
            if not self.depth:
                names, self.unwatched = self.unwatched, []
                self.watch_modules(
                    {name: sys.modules[name] for name in names if name in sys.modules}
                )

    @property
    def watches(self) -> list[Watch]:
        return [*self.process, *self.settings, *self.walker.watches, self.files]

    def finish(self) -> dict[str, StateChange]:
        """Stop watching, and return the changes by key."""
        _bootstrap._load_unlocked = self.load
        patched = self.mocks.patched()
        found: dict[str, StateChange] = {}
        for watch in self.watches:
            owner = id(watch.owner) if isinstance(watch, AttributesWatch) else None
            for change in changes_of(watch):
                # Two watches can see one setting, and a live mock is also a changed attribute.
                if (owner, change.name) not in patched:
                    found.setdefault(change.key, change)
        return found


def changes_of(watch: Watch) -> list[StateChange]:
    """Return a watch's changes, or none if the test left its object unreadable."""
    with contextlib.suppress(Exception):
        return list(watch.changes())
    return []
