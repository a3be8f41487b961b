"""The objects that fixtures, set-ups and parameters hand to more than one test."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from .changes import ObjectPath, Sharer, is_plain


class _CachedValue:
    """Gives the value that pytest keeps for a fixture as an attribute."""

    def __init__(self, fixture: Any) -> None:
        self.fixture = fixture

    @property
    def value(self) -> Any:
        return self.fixture.cached_result[0]

    @value.setter
    def value(self, value: Any) -> None:
        self.fixture.cached_result = (value, *self.fixture.cached_result[1:])


class SharedObjects:
    """Remembers which objects are shared, and by what."""

    def __init__(self, tree: str) -> None:
        self.tree = tree
        self.sharers: dict[int, Sharer] = {}
        # By the id of the class or module, and the attribute's name.
        self.attributes: dict[tuple[int | None, str], Sharer] = {}
        self.paths: dict[str, Sharer] = {}
        self.fixtures: list[tuple[Any, Sharer]] = []
        self.parameters: list[tuple[dict[str, Any], Sharer]] = []
        # So that no other object can take their ids.
        self.kept: list[Any] = []

    def add(self, value: Any, sharer: Sharer) -> None:
        kind = type(value)
        if issubclass(kind, PurePath) or kind is str or kind.__name__ == "LocalPath":
            path = os.path.normpath(value)
            if os.path.isabs(path) and not f"{self.tree}/".startswith(f"{path.rstrip('/')}/"):
                self.paths.setdefault(path, sharer)
        elif not is_plain(value) and not issubclass(kind, (type, type(os))):
            self.kept.append(value)
            self.sharers.setdefault(id(value), sharer)

    def add_fixture(self, fixture: Any, sharer: Sharer) -> None:
        self.fixtures.append((fixture, sharer))
        self.add(_CachedValue(fixture).value, sharer)

    def add_attribute(self, owner: Any, name: str, sharer: Sharer) -> None:
        self.attributes[id(owner), name] = sharer
        self.add(vars(owner)[name], sharer)

    def add_parameter(self, parameters: dict[str, Any], sharer: Sharer) -> None:
        self.parameters.append((parameters, sharer))
        self.add(parameters[sharer.name], sharer)

    def handed_over(self) -> Iterator[tuple[Any, ObjectPath, Any, Any]]:
        """Yield each value of a fixture or parameter with its place, its holder and its key."""
        for fixture, sharer in self.fixtures:
            if fixture.cached_result:
                holder = _CachedValue(fixture)
                yield holder.value, ObjectPath("", sharer.name, sharer), holder, "value"
        for parameters, sharer in self.parameters:
            name = sharer.name
            yield parameters[name], ObjectPath("", name, sharer), parameters, name

    def sharer_of_path(self, path: str) -> Sharer | None:
        """Return what hands out this path, or else the nearest folder above it."""
        above = [shared for shared in self.paths if f"{path}/".startswith(f"{shared}/")]
        return self.paths[max(above, key=len)] if above else None
