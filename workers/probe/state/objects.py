"""Watches on single objects: their attributes, their contents, or what they have cached."""

from __future__ import annotations

import contextlib
import operator
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from types import MemberDescriptorType, ModuleType
from typing import Any

from .changes import (
    LIKELY,
    MISSING,
    POSSIBLE,
    ObjectPath,
    StateChange,
    Watch,
    from_to,
    how_changed,
    listed,
    same,
)

# The interpreter and the test runners keep their own state in these.
BOOKKEEPING = {
    *("__warningregistry__", "__slotnames__", "__annotations__", "__abstractmethods__"),
    *("__spec__", "__loader__", "__builtins__", "__doc__", "__cached__", "_abc_impl", "_"),
    *("last_type", "last_value", "last_traceback", "last_exc", "unraisablehook", "pytestmark"),
    *("_class_cleanups", "_classSetupFailed", "tearDown_exceptions"),
}


def attributes_of(owner: Any) -> dict[str, Any]:
    """Return an object's own attributes, without triggering properties or lazy modules."""
    found = {}
    with contextlib.suppress(AttributeError, TypeError):
        read = type.__getattribute__ if issubclass(type(owner), type) else object.__getattribute__
        found = dict(read(owner, "__dict__"))
    for base in type(owner).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(owner)
    return found


def _identical(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    return (
        len(old) == len(new)
        and all(map(operator.is_, old.values(), new.values()))
        and all(map(operator.is_, old, new))
    )


def _differing(old: dict[Any, Any], new: dict[Any, Any]) -> list[Any]:
    keys = () if _identical(old, new) else {**old, **new}
    return [key for key in keys if not same(old.get(key, MISSING), new.get(key, MISSING))]


class AttributesWatch(Watch):
    """Watches an object's attributes."""

    def __init__(self, owner: Any, place: ObjectPath, rank: int = LIKELY) -> None:
        self.owner, self.place, self.rank = owner, place, rank
        self.before = attributes_of(owner)

    def changes(self) -> Iterator[StateChange]:
        now = attributes_of(self.owner)
        for name in _differing(self.before, now):
            old, new = self.before.get(name, MISSING), now.get(name, MISSING)
            if type(name) is not str or name in BOOKKEEPING or self.is_submodule(name, old, new):
                continue
            # Reading one of these through its class gives something else, or has effects.
            odd = issubclass(type(self.owner), type) and _is_odd_descriptor(old)
            yield StateChange(
                "descriptor" if odd else "attribute",
                f"the attribute {self.place.attribute(name)} ({from_to(old, new)})",
                partial(self.put, name, old),
                self.place,
                name,
                how_changed(old, new),
                rank=self.rank,
            )

    def is_submodule(self, name: str, old: Any, new: Any) -> bool:
        imported = old is MISSING and issubclass(type(new), ModuleType)
        return imported and attributes_of(new).get("__name__") == str(self.place.attribute(name))

    def put(self, name: str, value: Any) -> None:
        base: Any = type if issubclass(type(self.owner), type) else object
        try:
            _assign(base, self.owner, name, value)
        except TypeError:
            # A type written in C, such as a thread's local data, insists on its own way.
            _assign(type(self.owner), self.owner, name, value)


def _assign(base: Any, owner: Any, name: str, value: Any) -> None:
    if value is MISSING:
        base.__delattr__(owner, name)
    else:
        base.__setattr__(owner, name, value)


def _is_odd_descriptor(value: Any) -> bool:
    return hasattr(type(value), "__get__") and type(value).__name__ not in ("function", "property")


class MappingWatch(Watch):
    """Watches a dictionary's items and their order."""

    def __init__(self, mapping: Any, place: ObjectPath, rank: int = LIKELY) -> None:
        self.mapping, self.place, self.rank = mapping, place, rank
        self.base: Any = OrderedDict if issubclass(type(mapping), OrderedDict) else dict
        self.before = self.read()

    def read(self) -> dict[Any, Any]:
        return dict(self.base.items(self.mapping))

    def changes(self) -> Iterator[StateChange]:
        old, new = self.before, self.read()
        keys = _differing(old, new)
        if keys or (not _identical(old, new) and list(old) != list(new)):
            what = listed(
                added=[key for key in keys if key not in old],
                removed=[key for key in keys if key not in new],
                changed=[key for key in keys if key in old and key in new],
            )
            kind = "entry" if len(keys) == 1 else "mapping"
            description = f"the dictionary {self.place} ({what})"
            how = "added" if all(key not in old for key in keys) else "changed"
            yield StateChange(kind, description, self.undo, self.place, how=how, rank=self.rank)

    def undo(self) -> None:
        for key in [key for key in self.read() if key not in self.before]:
            self.base.__delitem__(self.mapping, key)
        if list(self.read()) != list(self.before):
            self.base.clear(self.mapping)
        for key, value in self.before.items():
            self.base.__setitem__(self.mapping, key, value)


class MembersWatch(Watch):
    """Watches a list, a deque or a set."""

    def __init__(self, members: Any, base: Any, place: ObjectPath, rank: int = LIKELY) -> None:
        self.members, self.base, self.place, self.rank = members, base, place, rank
        self.before = self.read()

    def read(self) -> list[Any]:
        return list(self.base.__iter__(self.members))

    def changes(self) -> Iterator[StateChange]:
        old, new = self.before, self.read()
        if len(old) == len(new) and all(map(same, old, new)):
            return
        old_ids, new_ids = set(map(id, old)), set(map(id, new))
        added = [member for member in new if id(member) not in old_ids]
        removed = [member for member in old if id(member) not in new_ids]
        what = listed(added=added, removed=removed)
        if not added and not removed and len(old) != len(new):
            what = f"length {len(old)}, then {len(new)}"
        kind = self.base.__name__
        description, how = f"the {kind} {self.place} ({what})", "changed" if removed else "added"
        yield StateChange(kind, description, self.undo, self.place, how=how, rank=self.rank)

    def undo(self) -> None:
        self.base.clear(self.members)
        (set.update if self.base is set else self.base.extend)(self.members, self.before)


class FunctionCacheWatch(Watch):
    """Watches an `lru_cache`."""

    def __init__(self, function: Any, place: ObjectPath, rank: int = LIKELY) -> None:
        self.function, self.place, self.rank = function, place, rank
        self.before = function.cache_info()

    def changes(self) -> Iterator[StateChange]:
        now = self.function.cache_info()
        # A mere hit counts too: the test may have changed the object that it was handed.
        if now != self.before:
            yield StateChange(
                "call",
                f"the cached results of {self.place}",
                self.function.cache_clear,
                self.place,
                restore=("cache_clear",),
                rank=min(self.rank, POSSIBLE) if now.misses == self.before.misses else self.rank,
            )
