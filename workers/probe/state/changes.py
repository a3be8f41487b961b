"""The model of a change to the process's state, and of the watches that find one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

MISSING: Any = object()
PLAIN = (type(None), bool, int, float, complex, str, bytes)
LONGEST_VALUE = 60
# How likely a change is to be the one that matters.
UNLIKELY, POSSIBLE, LIKELY = range(3)


class ObjectPath(NamedTuple):
    """The location of an object: a module, and the code `path` that reaches it from there."""

    module: str
    path: str = ""

    def __str__(self) -> str:
        return f"{self.module}.{self.path}" if self.path else self.module

    def attribute(self, name: str) -> ObjectPath:
        return ObjectPath(self.module, f"{self.path}.{name}" if self.path else name)

    def item(self, key: str) -> ObjectPath:
        return ObjectPath(self.module, f"{self.path}[{key}]")


class StateChange(NamedTuple):
    """One change, and how to undo it. Most fields are those of the diagnosis's `Leak`."""

    kind: str
    description: str
    undo: Callable[[], object]
    place: ObjectPath = ObjectPath("")
    name: str = ""
    how: str = "changed"
    restore: tuple[str, ...] = ()
    rank: int = LIKELY

    @property
    def key(self) -> str:
        """An identifier that is the same in every run."""
        return f"{self.place} {self.name}"


class Watch:
    """Remembers one piece of state as it was when the watch was made."""

    place = ObjectPath("")

    def may_report(self, key: str) -> bool:
        return key.startswith(f"{self.place} ")

    def changes(self) -> Iterable[StateChange]:
        raise NotImplementedError


def is_plain(value: Any) -> bool:
    return type(value) in PLAIN or (type(value) is tuple and all(map(is_plain, value)))


def same(old: Any, new: Any) -> bool:
    """Compare two values without running any of the project's code."""
    return old is new or (type(old) is type(new) and is_plain(old) and is_plain(new) and old == new)


def how_changed(old: Any, new: Any) -> str:
    return "added" if old is MISSING else "removed" if new is MISSING else "changed"


def shown(value: Any) -> str:
    """Return a short text for a value, without running any of the project's code."""
    kind = type(value)
    if value is MISSING:
        return "unset"
    if issubclass(kind, PurePath):
        text = repr(str(value))
    elif is_plain(value) or (kind.__module__ == "torch" and kind.__name__ in ("dtype", "device")):
        text = repr(value)
    else:
        return f"{'an' if kind.__name__[:1] in 'aeiouAEIOU' else 'a'} {kind.__name__}"
    half = LONGEST_VALUE // 2
    return text if len(text) <= LONGEST_VALUE else f"{text[:half]}...{text[-half:]}"


def from_to(old: Any, new: Any) -> str:
    before, after = shown(old), shown(new)
    return "replaced" if before == after else f"{before}, then {after}"


def listed(**groups: Iterable[Any]) -> str:
    """`listed(added=["a"], removed=[])` is "'a' added"."""
    parts = []
    for verb, values in groups.items():
        names = sorted(map(shown, values))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        if names:
            parts.append(f"{', '.join(names[:3])}{more} {verb}")
    return "; ".join(parts) or "reordered"
