"""A watch on an iterator or generator that several tests draw from."""

from __future__ import annotations

import gc
import itertools
from collections.abc import Collection, Iterator
from types import GeneratorType
from typing import Any

from .changes import ObjectPath, StateChange, Watch, is_plain
from .objects import set_attribute

DEEPEST = 4
_MODULES = ("builtins", "itertools", "collections", "_collections")
# By the id of a copy that a test was given: the copy, its original, and the second copy.
_COPIES: dict[int, tuple[Any, Any, Any]] = {}


def is_iterator(thing: Any) -> bool:
    """Return whether it is one of Python's own iterators. A counter has a watch of its own."""
    kind = type(thing)
    return kind.__module__ in _MODULES and hasattr(kind, "__next__") and kind is not itertools.count


def _remaining(iterator: Any) -> int | None:
    if type(iterator) is GeneratorType:
        return None if iterator.gi_frame else 0
    return iterator.__length_hint__() if hasattr(iterator, "__length_hint__") else None


def _position(thing: Any, depth: int = 0) -> Any:
    """Return a value that changes as the iterator advances, without advancing it."""
    if not is_iterator(thing) or depth == DEEPEST:
        return repr(thing) if is_plain(thing) or type(thing) is itertools.count else id(thing)
    if type(thing) is GeneratorType and thing.gi_frame:
        parts = [thing.gi_frame.f_lasti, *thing.gi_frame.f_locals.values()]
    else:
        held = gc.get_referents(thing)
        parts = [part for each in held for part in (each if type(each) is tuple else [each])]
        parts = list(filter(is_iterator, parts))
    return _remaining(thing), [_position(part, depth + 1) for part in parts]


class IteratorWatch(Watch):
    """Watches how far an iterator has advanced.

    None can be wound back. So a run that is to undo this gives the test one copy to draw from,
    and puts a second in its place afterwards.
    """

    def __init__(
        self, iterator: Any, place: ObjectPath, holder: Any, key: Any, undone: Collection[str]
    ) -> None:
        self.iterator, self.place, self.holder, self.key = iterator, place, holder, key
        self.spare = iterator
        if id(iterator) in _COPIES:
            # The comparison was paused. A copy does not show how far it has advanced.
            _, self.iterator, self.spare = _COPIES[id(iterator)]
        elif self.change().key in undone:
            copy, self.spare = itertools.tee(iterator)
            _COPIES[id(copy)] = copy, iterator, self.spare
            self.hold(copy)
        self.before = _position(self.iterator)

    def hold(self, iterator: Any) -> None:
        if issubclass(type(self.holder), (dict, list)):
            self.holder[self.key] = iterator
        else:
            set_attribute(self.holder, self.key, iterator)

    def change(self) -> StateChange:
        noun = "generator" if type(self.iterator) is GeneratorType else "iterator"
        how = "used up" if _remaining(self.iterator) == 0 else "advanced"
        description = f"the {noun} {self.place} ({how})"
        return StateChange("iterator", description, lambda: self.hold(self.spare), self.place)

    def changes(self) -> Iterator[StateChange]:
        if _position(self.iterator) != self.before:
            yield self.change()
