"""Record the target test's calls into the product, for the `replay` instrument. Options:

tests    the starts of the paths that are not the product
patched  by file, the functions whose calls are also recorded when the product itself makes them
others   also record the calls to those functions that other tests make
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
import traceback
from collections import deque
from contextlib import suppress
from itertools import chain, islice
from types import CodeType, FrameType
from typing import Any

from ..arrays import is_array
from ..calls.functions import arguments_of, function_of
from ..calls.serialization import pack
from ..instrument import Instrument

MOST_CALLS = 40
MOST_IN_A_SEQUENCE = 12
MOST_OF_A_FUNCTION = 3
MOST_OF_OTHER_TESTS = 8
MOST_CHARACTERS = 400_000
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Attached(Instrument):
    def process_started(self) -> None:
        self.product_file = functools.cache(self._product_file)
        self.functions: dict[CodeType, tuple[str, Any] | None] = {}
        self.direct: list[dict[str, Any]] = []
        self.inner: list[dict[str, Any]] = []
        self.others: dict[tuple[str, str], dict[str, Any]] = {}
        self.reached: dict[str, set[str]] = {}
        self.characters = 0
        # The outermost frame of the product, and the number of its call if that was recorded.
        self.outermost: FrameType | None = None
        self.number: int | None = None
        self.made: dict[int, int] = {}
        # Keeps objects alive, so that their ids stay their own.
        self.kept: dict[int, Any] = {}

    def test_started(self, test: str, is_target: bool) -> None:
        if is_target:
            sys.setprofile(self.profiled)
        elif self.options.get("others"):
            sys.setprofile(self.profiled_other)

    def test_finished(self, test: str, is_target: bool) -> None:
        sys.setprofile(None)

    def _product_file(self, path: str) -> str | None:
        file = self.in_tree(path)
        return file if file and not file.startswith(tuple(self.options["tests"])) else None

    def profiled(self, frame: FrameType, event: str, value: Any) -> None:
        file = self.product_file(frame.f_code.co_filename) if event == "call" else None
        # Reading an argument runs the project's code, and no fault in that may fail the test.
        try:
            if file:
                self.entered(frame, file)
            elif event == "return" and frame is self.outermost:
                self.outermost = None
                self.left(frame, value)
        except Exception:
            return

    def profiled_other(self, frame: FrameType, event: str, value: Any) -> None:
        code = frame.f_code
        file = self.product_file(code.co_filename) if event == "call" else None
        if file not in self.options["patched"] or code.co_name == "__init__":
            return
        with suppress(Exception):
            if code not in self.functions:
                self.functions[code] = function_of(frame)
            name, _ = self.functions[code] or ("", None)
            has_room = sum(known == name for known, _ in self.others) < MOST_OF_OTHER_TESTS
            if has_room and name in self.options["patched"][file] and id(frame) not in self.kept:
                if code.co_flags & _RESUMABLE:
                    self.kept[id(frame)] = frame
                callers = islice(traceback.walk_stack(frame), 1, None)
                inner = any(self.product_file(each.f_code.co_filename) for each, _ in callers)
                call = {**self.recorded(frame, {}), "inner": inner}
                self.others[name, call["arguments"]] = call

    def entered(self, frame: FrameType, file: str) -> None:
        code = frame.f_code
        if code not in self.functions:
            self.functions[code] = function_of(frame)
            self.reached.setdefault(file, set()).add(code.co_name)
        found = self.functions[code]
        is_direct = self.outermost is None and (found is not None or code.co_name == "<module>")
        if is_direct:
            self.outermost, self.number = frame, None
        if found is None or id(frame) in self.kept:
            return
        if code.co_flags & _RESUMABLE and len(self.kept) < 10_000:
            self.kept[id(frame)] = frame
        if is_direct and len(self.direct) < MOST_CALLS:
            with suppress(Exception):
                self.direct.append({**self.recorded(frame, self.made), "number": len(self.direct)})
                self.number = len(self.direct) - 1
        # A method is also recorded with its object's state, which may have been drawn at random.
        is_new = self.number is None or not is_direct or self.direct[-1]["uses"]
        if is_new and found[0] in self.options["patched"].get(file, ()):
            earlier = [call for call in self.inner if call["name"] == found[0]]
            if len(earlier) < MOST_OF_A_FUNCTION and code.co_name != "__init__":
                self.inner.append({**self.recorded(frame, {}), "inner": True})

    def recorded(self, frame: FrameType, made: dict[int, int]) -> dict[str, Any]:
        name, function = self.functions[frame.f_code] or ("", None)
        given, positional, defaults = arguments_of(frame, function)
        if frame.f_code.co_name == "__init__":
            first = next(iter(given))
            given[first] = type(given[first])
        simple = {k: v for k, v in defaults.items() if type(v) in (bool, int, float)}
        arguments, uses = pack((given, simple), made)
        self.characters += len(arguments)
        if self.characters > MOST_CHARACTERS:
            raise OverflowError
        call = {"module": frame.f_globals["__name__"], "name": name, "positional": positional}
        empty = any(map(_is_empty, given.values()))
        return {**call, "arguments": arguments, "uses": sorted(uses), "empty": empty}

    def left(self, frame: FrameType, value: Any) -> None:
        if frame.f_code.co_name == "__init__":
            value = frame.f_locals[frame.f_code.co_varnames[0]]
        source = getattr(sys.modules.get(type(value).__module__), "__file__", None)
        if self.number is not None and source and self.in_tree(source):
            self.made.setdefault(id(value), self.number)
            self.kept[id(value)] = value

    def sequences(self) -> list[list[dict[str, Any]]]:
        """Group the calls: a few stay together, as they may share state; more, by object."""
        if len(self.direct) <= MOST_IN_A_SEQUENCE:
            return [self.direct] if self.direct else []
        found: list[list[dict[str, Any]]] = []
        for call in self.direct:
            used = [each for each in found if any(c["number"] in call["uses"] for c in each)]
            found = [each for each in found if each not in used]
            found.append(sorted(chain(*used, [call]), key=lambda each: each["number"]))
        return found

    def observation(self) -> dict[str, Any]:
        inside = (self.in_tree(os.path.join(path, "_")) for path in sys.path)
        inner = {(call["name"], call["arguments"]): [call] for call in self.inner}
        return {
            "sequences": [*self.sequences(), *inner.values(), *([c] for c in self.others.values())],
            "reached": {file: sorted(names) for file, names in self.reached.items()},
            "paths": [os.path.dirname(path) for path in inside if path],
        }


def _is_empty(value: Any, depth: int = 2) -> bool:
    """Return whether a value is or holds something that has no nearby values."""
    if type(value) in (list, tuple, dict) and value:
        items = value.values() if type(value) is dict else value
        return depth > 0 and any(_is_empty(item, depth - 1) for item in islice(items, 20))
    if is_array(value):
        return 0 in value.shape
    if isinstance(value, (str, bytes, list, tuple, dict, set, frozenset, range, deque)):
        return not value
    fields = getattr(value, "__dict__", None) if depth and not callable(value) else None
    return value is None or bool(fields and _is_empty(fields, 1))
