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
    listed,
    put,
    same,
    shown,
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

    def __init__(self, is_own: Callable[[Any], bool], libraries: bool) -> None:
        self.is_own, self.libraries = is_own, libraries
        self.before = dict(sys.modules)
        self.imported: set[str] = set()
        # Each module's attributes when it was first seen.
        self.first_values: dict[str, dict[str, Any]] = {}
        # For a module of the project, the (module, name) pairs that it imported in a changed state.
        self.taken_changed: dict[str, list[tuple[str, str]]] = {}

    def note(self, modules: dict[str, Any]) -> None:
        """Look at modules that were there from the start, or have just been imported."""
        values = {name: attributes_of(module) for name, module in modules.items()}
        for importer, held in values.items():
            if importer in self.imported and self.is_own(modules[importer]):
                names = {name for name in held if not str(name).startswith("__")}
                self.taken_changed[importer] = [
                    (source, name)
                    for source, first in self.first_values.items()
                    for name in first.keys() & names
                    if not same(first[name], held[name]) and _value_in(source, name) is held[name]
                ]
        self.first_values.update(values)

    def own_import(self, importer: str) -> StateChange:
        """Return the import of a project's module, which keeps any patch that it met."""
        undo, description = partial(self.forget, [importer]), f"the import of {importer}"
        patched = [
            f"{source}.{name}"
            for source, name in self.taken_changed.get(importer, ())
            if same(_value_in(source, name), self.first_values[source][name])
        ]
        description += f" while {min(patched)} was patched" if patched else ""
        rank = LIKELY if patched else UNLIKELY
        return StateChange("import", description, undo, self.place, importer, rank=rank)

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
                yield self.own_import(name)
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


def _value_in(module: str, name: str) -> Any:
    return attributes_of(sys.modules.get(module)).get(name, MISSING)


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
    """Watches each logger's level, flags, filters and handlers, and each handler's level."""

    FRESH: tuple[Any, ...] = (0, True, False, [], [])
    FIELDS = ("level", "propagate", "disabled", "handlers", "filters")

    def __init__(self, logging: Any) -> None:
        self.logging = logging
        self.before = {name: self.read(logger) for name, logger in self.loggers().items()}
        self.levels = {
            id(h): getattr(h, "level", 0) for fields in self.before.values() for h in fields[3]
        }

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
            before, now = self.before.get(name, self.FRESH), self.read(logger)
            if before == now and not logger.handlers:
                continue
            place = ObjectPath("logging", f"getLogger({name!r})" if name else "getLogger()")
            whose = f"the logger {name}" if name else "the root logger"
            rank = LIKELY if name in self.before else POSSIBLE
            for field, old, new in zip(self.FIELDS, before, now):
                if old != new:
                    yield self.change(logger, place, whose, field, old, new)._replace(rank=rank)
            for index, handler in enumerate(now[3]):
                if (level := self.levels.get(id(handler), handler.level)) != handler.level:
                    at = place.attribute("handlers").item(str(index))
                    its = f"the {type(handler).__name__} of {whose}"
                    yield self.change(handler, at, its, "level", level, handler.level)

    def change(
        self, owner: Any, place: ObjectPath, whose: str, field: str, old: Any, new: Any
    ) -> StateChange:
        if isinstance(old, list):
            undo = partial(setattr, owner, field, list(old))
            added = [each for each in new if each not in old]
            removed = [each for each in old if each not in new]
            what = listed(self.with_level, added=added, removed=removed)
            description = f"the {field} of {whose} ({what})"
            return StateChange("list", description, undo, place.attribute(field))
        if field == "level":
            levels = ", then ".join(map(self.logging.getLevelName, (old, new)))
            undo = partial(owner.setLevel, old)
            description = f"the level of {whose} ({levels})"
            change = StateChange("call", description, undo, place, restore=("setLevel", "level"))
            return change._replace(old=repr(old), new=repr(new))
        description = f"the flag {field} of {whose}"
        return StateChange(
            "attribute", description, partial(setattr, owner, field, old), place, field
        ).with_values(old, new)

    def with_level(self, handler: Any) -> str:
        level = attributes_of(handler).get("level")
        return shown(handler) + (f" at level {self.logging.getLevelName(level)}" if level else "")
