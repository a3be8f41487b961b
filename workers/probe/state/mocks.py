"""Watches on a mock that several tests share, in the terms of its public interface."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from .changes import MISSING, ObjectPath, StateChange, Watch, defined_by, how_changed, same
from .values import ValueWatch

DEEPEST = 6
_BEHAVIOUR = ("return_value", "side_effect")


def is_mock(thing: Any) -> bool:
    """Return whether it is a mock of `unittest.mock` or of its backport."""
    return any(base.__name__ == "NonCallableMock" for base in type(thing).__mro__)


def _is_default(value: Any) -> bool:
    return type(value).__name__ == "_SentinelObject" and value.name == "DEFAULT"


def _settings(mock: Any) -> dict[str, Any]:
    """Return a mock's public attributes and parts, without making any."""
    own = vars(mock)
    found = {**own["_mock_children"], **own}
    found = {name: value for name, value in found.items() if not name.startswith("_")}
    found.pop("method_calls", None)
    if not _is_default(returned := own.get("_mock_return_value", MISSING)):
        found["return_value"] = returned
    if (effect := own.get("_mock_side_effect")) is not None:
        found["side_effect"] = effect
    # With autospec, a part stands as a description until it is first used.
    return {
        name: value
        for name, value in found.items()
        if value is not MISSING and type(value).__name__ != "_SpecState"
    }


def _put_back(mock: Any, name: str, old: Any) -> None:
    if name == "return_value" and old is MISSING:
        vars(mock).pop("_mock_return_value")
    elif name == "side_effect" and old is MISSING:
        mock.side_effect = None
    elif old is MISSING:
        vars(mock).pop(name, None)
        vars(mock)["_mock_children"].pop(name, None)
    else:
        setattr(mock, name, old)


def _changes(
    mock: Any, before: dict[str, Any], place: ObjectPath, depth: int = 0
) -> Iterator[StateChange]:
    for name, new in _settings(mock).items():
        old = before.get(name, MISSING)
        # A mock makes its parts as they are used, which by itself changes nothing.
        if old is MISSING and is_mock(new) and vars(new).get("_mock_new_parent") is mock:
            if depth < DEEPEST:
                yield from _changes(new, {}, place.attribute(name), depth + 1)
        elif not same(old, new):
            how = "changed" if name in _BEHAVIOUR else how_changed(old, new)
            description = f"the attribute {place.attribute(name)}"
            undo = partial(_put_back, mock, name, old)
            yield StateChange("attribute", description, undo, place, name, how).with_values(
                old, new
            )


class MockWatch(Watch):
    """Watches what a mock and its new parts are set to return, do and hold."""

    def __init__(self, mock: Any, place: ObjectPath) -> None:
        self.mock, self.place, self.before = mock, place, _settings(mock)

    def may_report(self, key: str) -> bool:
        return key.startswith(str(self.place))

    def changes(self) -> Iterator[StateChange]:
        return _changes(self.mock, self.before, self.place)


def watch_on_calls(mock: Any, place: ObjectPath) -> Watch:
    return ValueWatch(
        lambda: len(mock.mock_calls),
        lambda _: mock.reset_mock(),
        *("call", f"the calls recorded by the mock {place}", place),
        restore=("reset_mock",),
    )


def patch_arguments(function: Any) -> Iterator[tuple[Any, ObjectPath, Any, Any]]:
    """Yield the objects that a function's `patch` decorators hand to every call of it."""
    for patcher in vars(function).get("patchings", ()):
        sharer = defined_by(function, "decorator", function.__name__)
        place = ObjectPath("", function.__name__, sharer).attribute(patcher.attribute)
        if not _is_default(patcher.new):
            yield patcher.new, place, patcher, "new"
        for name, value in patcher.kwargs.items():
            yield value, place.attribute(name), patcher.kwargs, name
