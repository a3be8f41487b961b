"""Name the function that a frame runs, and call it by that name in another version of the code."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

# For the items of `*args`, which have no names of their own.
EXTRA = "*"


def _plain(member: Any) -> Any:
    """Return the function behind a property, a static method or a class method."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, (staticmethod, classmethod)):
        return member.__func__
    return member.func if type(member).__name__ == "cached_property" else member


def _members(space: Mapping[str, Any], module: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, member in list(space.items()):
        if not issubclass(type(member), type):
            yield prefix + name, member
        elif member.__module__ == module and member.__qualname__ == prefix + name:
            yield from _members(vars(member), module, f"{prefix}{name}.")


def function_of(frame: FrameType) -> tuple[str, Any] | None:
    """Return the dotted name and the function that a frame runs; None for a nested one."""
    for name, member in _members(frame.f_globals, frame.f_globals.get("__name__", "")):
        if name.rpartition(".")[2] == frame.f_code.co_name:
            function = inspect.unwrap(_plain(member))
            if getattr(function, "__code__", None) is frame.f_code:
                return name, function
    return None


def arguments_of(frame: FrameType, function: Any) -> tuple[dict[str, Any], int, dict[str, Any]]:
    """Return the arguments by name, how many go by position, and those left at defaults."""
    given: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    positional, values = 0, frame.f_locals
    parameters = inspect.signature(function).parameters
    has_extra = any(p.kind is p.VAR_POSITIONAL and values[n] for n, p in parameters.items())
    for name, parameter in parameters.items():
        value = values[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            given.update(value)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            given.update({f"{EXTRA}{index}": item for index, item in enumerate(value)})
            positional += len(value)
        elif value is parameter.default and not has_extra:
            defaults[name] = value
        else:
            given[name] = value
            positional += parameter.kind is not parameter.KEYWORD_ONLY and not defaults
    return given, positional, defaults


def call(module: str, name: str, arguments: dict[str, Any], positional: int) -> Any:
    """Call a function of a module by its dotted name."""
    owner: Any = importlib.import_module(module)
    *classes, last = name.split(".")
    for part in classes:
        owner = getattr(owner, part)
    items = list(arguments.items())
    function = _plain(inspect.getattr_static(owner, last))
    return function(*(value for _, value in items[:positional]), **dict(items[positional:]))
