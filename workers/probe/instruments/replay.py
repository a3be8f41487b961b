"""Repeat recorded calls, as they were and with nearby arguments, and report the results. Options:

sequences, paths  as the `calls` instrument reported them
hints             the fields of `Hints`
only              the inputs to try besides the recorded ones, if not all
lines             also report the checkout's lines that each input runs

An input is named "SEQUENCE" as it was recorded, and "SEQUENCE.CALL.VARIATION" otherwise.
"""

from __future__ import annotations

import asyncio
import functools
import importlib
import inspect
import itertools
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

from ..calls import functions
from ..calls.isolation import isolated
from ..calls.nearby import Hints, interleaved, nearby_calls
from ..calls.results import ValueEncoder, parts_of, shown
from ..calls.serialization import unpack
from ..instrument import Instrument

MOST_INPUTS = 200
MOST_OF_A_CALL = 80
MOST_YIELDED = 1000
SECONDS = 20


class _EarlierResult:
    """A placeholder for an earlier call's result, which is varied through that call."""

    __slots__ = ()

    def __getitem__(self, number: int) -> _EarlierResult:
        return self


class Attached(Instrument):
    def observation(self) -> dict[str, Any]:
        self.hints, sequences = Hints(**self.options["hints"]), self.options["sequences"]
        sys.path += [os.path.join(self.tree, path) for path in self.options["paths"]]
        for module in dict.fromkeys(call["module"] for calls in sequences for call in calls):
            with suppress(Exception):
                importlib.import_module(module)
        deadline = time.monotonic() + SECONDS
        found: dict[str, Any] = {}
        # By sequence, how long a variation may take.
        timeouts: dict[int, float] = {}
        for name in itertools.chain(map(str, range(len(sequences))), self.variations(found)):
            started, numbers = time.monotonic(), list(map(int, name.split(".")))
            if started > deadline:
                break
            work = functools.partial(self.replayed, sequences[numbers[0]], *numbers[1:])
            result = isolated(work, timeouts.get(numbers[0], SECONDS / 2))
            timeouts.setdefault(numbers[0], 1 + 5 * (time.monotonic() - started))
            if result is not None:
                found[name] = result
        return {"inputs": found}

    def variations(self, found: dict[str, Any]) -> Iterator[str]:
        if "only" in self.options:
            yield from self.options["only"]
            return
        names = (
            iter([f"{index}.{position}.{n}" for n in range(isolated(count, SECONDS / 4) or 0)])
            for index, calls in enumerate(self.options["sequences"])
            for position, count in enumerate(functools.partial(self.count, c) for c in calls)
            if str(index) in found
        )
        yield from itertools.islice(interleaved(*names), MOST_INPUTS)

    def nearby(self, call: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        given, defaults = unpack(call["arguments"], _EarlierResult())
        for subject, varied in itertools.islice(
            nearby_calls(given, defaults, self.hints), MOST_OF_A_CALL
        ):
            changed = {
                name: value for name, value in varied.items() if value is not given.get(name)
            }
            if not _holds_earlier_result(changed):
                yield subject, changed

    def count(self, call: dict[str, Any]) -> int:
        return sum(1 for _ in self.nearby(call))

    def replayed(
        self, calls: list[dict[str, Any]], varied: int = -1, variation: int = 0
    ) -> dict[str, Any]:
        _unseed()
        self.lines: dict[str, set[int]] = {}
        made: dict[int, Any] = {}
        results, subject = {}, ""
        for position, call in enumerate(calls):
            try:
                arguments = unpack(call["arguments"], made)[0]
            except KeyError:
                break
            if position == varied:
                subject, changed = next(itertools.islice(self.nearby(call), variation, None))
                arguments.update(changed)
            result = self.result(call, arguments, made)
            if position >= varied:
                results[position] = result
        lines = {file: sorted(numbers) for file, numbers in self.lines.items()}
        return {"results": results, "subject": subject, "lines": lines}

    def result(
        self, call: dict[str, Any], arguments: dict[str, Any], made: dict[int, Any]
    ) -> dict[str, Any]:
        encode, name = ValueEncoder(), call["name"]
        encode(list(arguments.values()))
        found = {"call": _call_source(call, arguments), "magnitude": encode.magnitude}
        first = next(iter(arguments), "")
        try:
            sys.settrace(self.traced if self.options.get("lines") else None)
            if name.endswith(".__init__"):
                value = arguments.pop(first)
                items, count = list(arguments.items()), call["positional"] - 1
                value = value(*(v for _, v in items[:count]), **dict(items[count:]))
            else:
                value = _finished(
                    functions.call(call["module"], name, arguments, call["positional"])
                )
        except Exception as error:
            sys.settrace(None)
            last = traceback.extract_tb(error.__traceback__)[-1]
            place = (self.in_tree(last.filename) or "", last.lineno)
            return {**found, "raised": type(error).__name__, "place": place}
        sys.settrace(None)
        made[call.get("number", -1)] = value
        parts = parts_of(value)
        if value is None and first:
            parts.update({f" -> {first}{k}": v for k, v in parts_of(arguments[first]).items()})
        values = {part: encode(item) for part, item in parts.items()}
        texts = {part: shown(item) for part, item in parts.items()}
        return {**found, "values": values, "texts": texts, "epsilon": encode.epsilon}

    def traced(self, frame: FrameType, event: str, argument: object) -> Any:
        file = self.cached_in_tree(frame.f_code.co_filename)
        if file and event == "line":
            self.lines.setdefault(file, set()).add(frame.f_lineno)
        return self.traced if file else None


def _holds_earlier_result(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple, set, frozenset)):
        return any(map(_holds_earlier_result, value))
    return isinstance(value, _EarlierResult)


def _unseed() -> None:
    """Reseed the generators that a fork inherits, or a random result would look stable."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if hasattr(sys.modules.get("torch"), "default_generator"):
        sys.modules["torch"].default_generator.seed()


def _finished(value: Any) -> Any:
    if inspect.iscoroutine(value):
        return asyncio.run(value)
    return list(itertools.islice(value, MOST_YIELDED)) if isinstance(value, Iterator) else value


def _call_source(call: dict[str, Any], arguments: dict[str, Any]) -> str:
    texts = [
        shown(value) if position < call["positional"] else f"{name}={shown(value)}"
        for position, (name, value) in enumerate(arguments.items())
    ]
    name = call["name"]
    if name.endswith(".__init__"):
        name, texts = name[: -len(".__init__")], texts[1:]
    elif next(iter(arguments), "") == "self":
        name = f"{texts.pop(0)}.{name.rpartition('.')[2]}"
    return f"{name}({', '.join(texts)})"
