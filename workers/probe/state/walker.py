"""Put watches on all that can be reached from modules, each object under its shortest name."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from .changes import LIKELY, PLAIN, POSSIBLE, UNLIKELY, ObjectPath, Watch, is_plain
from .objects import (
    BOOKKEEPING,
    AttributesWatch,
    FunctionCacheWatch,
    MappingWatch,
    MembersWatch,
    attributes_of,
)
from .values import ValueWatch, watch_on_counter, watch_on_value

PROJECT_DEPTH, LIBRARY_DEPTH = 7, 2
MOST_OBJECTS = 150_000
MOST_ITEMS_FOLLOWED = 500
# Their state belongs to the run itself, or has a watch of its own.
INFRASTRUCTURE = {
    *("_pytest", "pytest", "pluggy", "unittest", "logging", "warnings", "typing", "importlib"),
    *("_frozen_importlib", "_frozen_importlib_external", "linecache", "coverage", "hypothesis"),
    *("threading", "abc", "os", "re", __name__.partition(".")[0]),
}
_CACHE = type(functools.lru_cache(len))
Reached = tuple[Any, ObjectPath]


def _package(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


class Walker:
    """Walks the object graph breadth first, and puts a watch on each object."""

    def __init__(self, is_own: Callable[[Any], bool]) -> None:
        self.is_own = is_own
        self.watches: list[Watch] = []
        apart = (sys.modules, sys.path, sys.argv, sys.meta_path, sys.path_importer_cache)
        # The objects are kept so that no other can take their id.
        self.seen: dict[int, tuple[Any, ObjectPath | None]] = {
            id(thing): (thing, None) for thing in (*apart, os.environ)
        }
        # The further module-level names of an object, by its first.
        self.aliases: dict[ObjectPath, list[ObjectPath]] = {}
        self.own_modules: set[str] = set()

    def walk(self, modules: dict[str, Any], libraries: bool) -> None:
        own = [
            (module, ObjectPath(name)) for name, module in modules.items() if self.is_own(module)
        ]
        self.own_modules |= {place.module for _, place in own}
        # A test can rebind a name in any module that the project imports.
        near = {id(value) for module, _ in own for value in attributes_of(module).values()}
        near |= {id(modules.get(name)) for name in ("sys", "builtins", "os", "time", "posixpath")}
        self.watch_reachable(own, PROJECT_DEPTH, LIKELY)
        others = [
            (module, ObjectPath("os.path" if name == "posixpath" else name))
            for name, module in modules.items()
            if issubclass(type(module), ModuleType) and name != "os.path"
        ]
        if libraries:
            inner = [
                pair for pair in others if pair[1].module.partition(".")[0] not in INFRASTRUCTURE
            ]
            self.watch_reachable(inner, LIBRARY_DEPTH, UNLIKELY)
        self.watch_reachable([pair for pair in others if id(pair[0]) in near], 0, POSSIBLE)

    def watch_reachable(self, roots: list[Reached], depth: int, rank: int) -> None:
        level = roots
        for distance in range(depth + 1):
            following: list[Reached] = []
            for thing, place in level:
                if id(thing) in self.seen:
                    first = self.seen[id(thing)][1]
                    if first and distance == 1 and rank == LIKELY:
                        self.aliases.setdefault(first, []).append(place)
                elif len(self.seen) < MOST_OBJECTS:
                    self.seen[id(thing)] = thing, place
                    with contextlib.suppress(Exception):
                        inside = self.watch(thing, place, rank)
                        if distance < depth:
                            following += (pair for pair in inside if self.follows(pair[0], rank))
            level = following

    def follows(self, thing: Any, rank: int) -> bool:
        kind = type(thing)
        if kind in PLAIN:
            return False
        if issubclass(kind, ModuleType):
            # Real modules are roots. A project may also make some that nothing imports.
            return kind.__module__ in self.own_modules
        if kind is FunctionType:
            return rank == LIKELY and thing.__module__ in self.own_modules
        if issubclass(kind, type):
            return _package(thing) not in INFRASTRUCTURE
        return _package(kind) not in INFRASTRUCTURE or kind.__module__ == "unittest.mock"

    def watch(self, thing: Any, place: ObjectPath, rank: int) -> Iterable[Reached]:
        """Start to watch one object, and return what it holds."""
        kind = type(thing)
        if kind is _CACHE:
            self.watches.append(FunctionCacheWatch(thing, place, rank))
            return [(thing.__wrapped__, place.attribute("__wrapped__"))]
        if kind in (classmethod, staticmethod):
            return [(thing.__func__, place)]
        if issubclass(kind, (dict, list, set, deque, tuple)):
            return self.watch_container(thing, place, rank)
        if rank == LIKELY and (watch := watch_on_value(thing, place)):
            self.watches.append(watch)
            return []
        inside = self.watch_attributes(thing, place, rank)
        if kind is FunctionType:
            return [*inside, *self.inside_function(thing, place)]
        borrowed = issubclass(kind, type) and thing.__module__ not in self.own_modules
        return [] if borrowed else inside

    def watch_attributes(self, owner: Any, place: ObjectPath, rank: int) -> Iterator[Reached]:
        watch = AttributesWatch(owner, place, rank)
        self.watches.append(watch)
        for name, value in watch.before.items() if rank == LIKELY else ():
            if type(value) is itertools.count:
                with contextlib.suppress(ValueError):
                    self.watches.append(watch_on_counter(owner, name, value, place))
        return (
            (value, place.attribute(name))
            for name, value in watch.before.items()
            if name not in BOOKKEEPING and type(value) not in PLAIN
        )

    def watch_container(self, thing: Any, place: ObjectPath, rank: int) -> Iterable[Reached]:
        kind = type(thing)
        inside: list[Reached] = []
        if kind.__module__ in self.own_modules:
            inside += self.watch_attributes(thing, place, rank)
        items: Iterable[tuple[Any, Any]]
        if issubclass(kind, dict):
            mapping = MappingWatch(thing, place, rank)
            self.watches.append(mapping)
            items = mapping.before.items()
        elif issubclass(kind, tuple):
            items = enumerate(tuple.__iter__(thing))
        else:
            base = next(base for base in (list, set, deque) if issubclass(kind, base))
            members = MembersWatch(thing, base, place, rank)
            self.watches.append(members)
            items = () if base is set else enumerate(members.before)
        followed = enumerate(itertools.islice(items, MOST_ITEMS_FOLLOWED))
        return itertools.chain(
            inside,
            (
                (value, place.item(repr(key) if is_plain(key) else f"<key {number}>"))
                for number, (key, value) in followed
                if type(value) not in PLAIN
            ),
        )

    def inside_function(self, function: Any, place: ObjectPath) -> Iterator[Reached]:
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                yield getattr(function, name), place.attribute(name)
        for index, cell in enumerate(function.__closure__ or ()):
            at = place.attribute("__closure__").item(str(index))
            with contextlib.suppress(ValueError):
                variable = function.__code__.co_freevars[index]
                self.watches.append(
                    ValueWatch(
                        functools.partial(getattr, cell, "cell_contents"),
                        functools.partial(setattr, cell, "cell_contents"),
                        *("attribute", f"the variable {variable} that {place} closes over", at),
                        name="cell_contents",
                    )
                )
                yield cell.cell_contents, at.attribute("cell_contents")

    def other_names(self, place: ObjectPath) -> list[ObjectPath]:
        """Return the paths to the same object through other module-level names."""
        head = place.path.partition(".")[0].partition("[")[0]
        aliases = self.aliases.get(ObjectPath(place.module, head), [])
        return [ObjectPath(other.module, other.path + place.path[len(head) :]) for other in aliases]
