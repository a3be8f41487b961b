"""Watches on what the whole process shares: variables, modules, mocks and loggers."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .changes import (
    LIKELY,
    MISSING,
    POSSIBLE,
    PROBE,
    UNLIKELY,
    ObjectPath,
    StateChange,
    Watch,
    how_changed,
    put,
)
from .objects import attributes_of

# Cython and multiprocessing add these for their own use.
_MADE_BY_IMPORTS = ("_cython_", "cython_runtime", "__mp_main__")


class EnvironWatch(Watch):
    """Watches the environment variables."""

    place = ObjectPath("os", "environ")

    def __init__(self) -> None:
        self.environ = os.environ
        self.before = dict(self.environ)

    def changes(self) -> Iterator[StateChange]:
        now = dict(self.environ)
        for name in {**self.before, **now}:
            old, new = self.before.get(name, MISSING), now.get(name, MISSING)
            if old != new and name != "PYTEST_CURRENT_TEST":
                yield StateChange(
                    "variable",
                    f"the variable {name}",
                    partial(put, self.environ, name, old),
                    self.place,
                    name,
                    how_changed(old, new),
                ).with_values(old, new)


class ModulesWatch(Watch):
    """Watches sys.modules. The caller adds to `imported` what the import system loads."""

    place = ObjectPath("sys", "modules")

    def __init__(self, imported: set[str], is_own: Callable[[Any], bool], libraries: bool) -> None:
        self.imported, self.is_own, self.libraries = imported, is_own, libraries
        self.before = dict(sys.modules)

    def changes(self) -> Iterator[StateChange]:
        now, place = dict(sys.modules), self.place
        packages: dict[str, list[str]] = {}
        for name in {**self.before, **now}:
            old, new = self.before.get(name, MISSING), now.get(name, MISSING)
            top = name.partition(".")[0]
            if old is new or top == PROBE or name.startswith(_MADE_BY_IMPORTS):
                continue
            loaded = old is MISSING and name in self.imported
            if loaded and self.is_own(new):
                undo = partial(self.forget, [name])
                yield StateChange(
                    "import", f"the import of {name}", undo, place, name, rank=UNLIKELY
                )
            elif loaded or (old is MISSING and _is_alias(name, new, self.imported)):
                packages.setdefault(top, []).append(name)
            else:
                how = how_changed(old, new)
                undo = partial(put, sys.modules, name, old)
                description = f"the entry {name} of sys.modules"
                change = StateChange("entry", description, undo, place, name, how)
                yield change.with_values(old, new)._replace(keys=(repr(name),))
        for top, names in packages.items() if self.libraries else ():
            # A compiled library does not survive being imported twice.
            if top not in ("torch", "numpy") and not any(map(_is_compiled, map(now.get, names))):
                description = f"the import of {max(names, key=len) if len(names) < 4 else top}"
                undo = partial(self.forget, names)
                yield StateChange("other", description, undo, place, top, rank=UNLIKELY)

    def forget(self, names: list[str]) -> None:
        for name in names:
            module = sys.modules.pop(name, None)
            package, _, last = name.rpartition(".")
            # One that has no file was made by its package, which held it before the import.
            from_file = "__file__" in attributes_of(module)
            if from_file and attributes_of(sys.modules.get(package)).get(last) is module:
                delattr(sys.modules[package], last)


def _is_alias(name: str, module: Any, imported: set[str]) -> bool:
    """Return whether a library put the module into sys.modules itself, as it loaded."""
    top = name.partition(".")[0]
    return any(other.partition(".")[0] == top for other in imported) or _is_compiled(module)


def _is_compiled(module: Any) -> bool:
    return str(attributes_of(module).get("__file__")).endswith((".so", ".pyd"))


class MocksWatch(Watch):
    """Watches for patchers that were started and not stopped."""

    def __init__(self) -> None:
        self.before = self.active()

    def active(self) -> list[Any]:
        modules = filter(None, map(sys.modules.get, ("unittest.mock", "mock.mock")))
        kinds = filter(None, (getattr(module, "_patch", None) for module in modules))
        return [patcher for kind in kinds for patcher in kind._active_patches]

    def changes(self) -> Iterator[StateChange]:
        new = [patcher for patcher in self.active() if patcher not in self.before]
        # Of two patches on one name, the later has to be stopped first.
        for number, patcher in reversed(list(enumerate(new))):
            owner = getattr(getattr(patcher, "target", None), "__name__", None)
            name = getattr(patcher, "attribute", "a dictionary")
            what = f"{owner}.{name}" if isinstance(owner, str) else name
            description = f"a patch of {what} that was started and never stopped"
            yield StateChange("mock", description, patcher.stop, name=f"{number} {what}")

    def patched(self) -> set[tuple[int, str]]:
        new = (patcher for patcher in self.active() if patcher not in self.before)
        return {(id(p.target), p.attribute) for p in new if hasattr(p, "target")}


class LoggersWatch(Watch):
    """Watches each logger's level, flags, handlers and filters."""

    FRESH: tuple[Any, ...] = (0, True, False, [], [])
    FIELDS = ("level", "propagate", "disabled", "handlers", "filters")

    def __init__(self, logging: Any) -> None:
        self.logging = logging
        self.before = {name: self.read(logger) for name, logger in self.loggers().items()}

    def may_report(self, key: str) -> bool:
        return key.startswith("logging.getLogger(")

    def loggers(self) -> dict[str, Any]:
        named = self.logging.root.manager.loggerDict.items()
        return {"": self.logging.root, **{k: v for k, v in named if hasattr(v, "handlers")}}

    def read(self, logger: Any) -> tuple[Any, ...]:
        handlers = [h for h in logger.handlers if not type(h).__module__.startswith("_pytest")]
        return logger.level, logger.propagate, logger.disabled, handlers, list(logger.filters)

    def changes(self) -> Iterator[StateChange]:
        for name, logger in self.loggers().items():
            before = self.before.get(name, self.FRESH)
            for field, old, new in zip(self.FIELDS, before, self.read(logger)):
                if old != new:
                    rank = LIKELY if name in self.before else POSSIBLE
                    yield self.change(name, logger, field, old, new)._replace(rank=rank)

    def change(self, name: str, logger: Any, field: str, old: Any, new: Any) -> StateChange:
        place = ObjectPath("logging", f"getLogger({name!r})" if name else "getLogger()")
        whose = f"the logger {name}" if name else "the root logger"
        if isinstance(old, list):
            undo = partial(setattr, logger, field, old)
            description = f"the {field} of {whose} ({len(old)}, then {len(new)})"
            return StateChange("list", description, undo, place.attribute(field))
        if field == "level":
            levels = ", then ".join(map(self.logging.getLevelName, (old, new)))
            undo = partial(logger.setLevel, old)
            description = f"the level of {whose} ({levels})"
            change = StateChange("call", description, undo, place, restore=("setLevel", "level"))
            return change._replace(old=repr(old), new=repr(new))
        description = f"the flag {field} of {whose}"
        return StateChange(
            "attribute", description, partial(setattr, logger, field, old), place, field
        ).with_values(old, new)
