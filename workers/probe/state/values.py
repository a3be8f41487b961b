"""Watches on objects whose state is read and written through their own methods."""

from __future__ import annotations

import contextvars
import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

from .changes import MISSING, POSSIBLE, ObjectPath, StateChange, Watch, from_to, same

MOST_ARRAY_ELEMENTS = 100_000


class ValueWatch(Watch):
    """Watches a value through `read` and `write`. `fields` go into its StateChange."""

    def __init__(
        self,
        read: Callable[[], Any],
        write: Callable[[Any], object],
        kind: str,
        label: str,
        place: ObjectPath,
        equal: Callable[[Any, Any], bool] = same,
        show: bool = True,
        **fields: Any,
    ) -> None:
        self.read, self.equal, self.show, self.place = read, equal, show, place
        self.before = before = read()
        self.change = StateChange(kind, label, lambda: write(before), place, **fields)

    def may_report(self, key: str) -> bool:
        return key == self.change.key

    def changes(self) -> Iterator[StateChange]:
        now = self.read()
        if not self.equal(self.before, now):
            values = f" ({from_to(self.before, now)})" if self.show else ""
            yield self.change._replace(description=self.change.description + values)


def watch_on_value(value: Any, place: ObjectPath) -> Watch | None:
    """Return a watch for a generator, context variable, mock or array; else None."""
    kind = type(value)
    names = {f"{base.__module__}.{base.__name__}" for base in kind.__mro__}
    if kind is random.Random:
        return ValueWatch(
            *(value.getstate, value.setstate, "call", f"the state of the generator {place}", place),
            show=False,
            restore=("setstate", "getstate()"),
            rank=POSSIBLE,
        )
    if kind is contextvars.ContextVar:
        return _context_variable(value, place)
    if "unittest.mock.NonCallableMock" in names:
        return ValueWatch(
            lambda: len(value.mock_calls),
            lambda _: value.reset_mock(),
            *("call", f"the calls recorded by {place}", place),
            restore=("reset_mock",),
        )
    if "numpy.ndarray" in names and value.size <= MOST_ARRAY_ELEMENTS:
        return _array(value, place, value.copy, lambda a, b: a.tobytes() == b.tobytes())
    if "torch.Tensor" in names and value.is_cpu and value.numel() <= MOST_ARRAY_ELEMENTS:
        return _array(value.data, place, value.data.clone, lambda a, b: bool(a.equal(b)))
    return None


def _context_variable(variable: Any, place: ObjectPath) -> Watch:
    def read() -> Any:
        try:
            return variable.get()
        except LookupError:
            return MISSING

    label = f"the context variable {place}"
    if read() is MISSING:
        # Only the token of the call that set it could unset it.
        return ValueWatch(read, lambda _: None, "other", label, place)
    return ValueWatch(read, variable.set, "call", label, place, restore=("set", "get()"))


def _array(
    array: Any, place: ObjectPath, copy: Callable[[], Any], equal: Callable[[Any, Any], bool]
) -> Watch:
    def write(old: Any) -> None:
        array[...] = old

    label = f"the contents of the array {place}"
    return ValueWatch(
        copy, write, "array", label, place, equal, False, restore=(f"{copy.__name__}()",)
    )


def watch_on_counter(owner: Any, name: str, counter: Any, place: ObjectPath) -> Watch:
    """Watch an itertools.count. It cannot be wound back, so undoing makes a new one."""

    def read() -> tuple[int, ...]:
        return tuple(map(int, repr(counter)[len("count(") : -1].split(",")))

    return ValueWatch(
        read,
        lambda old: setattr(owner, name, itertools.count(*old)),
        *("counter", f"the position of the counter {place.attribute(name)}", place),
        show=False,
        name=name,
        restore=(repr(counter),),
    )
