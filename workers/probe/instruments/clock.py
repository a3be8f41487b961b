"""Set the wall clock, and report the project's readings of it. Options:

reading   the number of the reading, from 1, at which the clock is set; it runs on from there
at        the local time that this reading gives, in ISO format
fraction  in place of `at`: the clock moves on to this fraction of a second
hold      the clock keeps each value for this many seconds, as a coarse one does
step      the clock moves on by this many seconds before each reading

Readings count while test files are imported and while the target runs. The observation gives, for
each, the file that made it and the outermost call of the project's that led to it.
"""

from __future__ import annotations

import contextlib
import ctypes
import datetime
import gc
import importlib
import sys
import time
from collections.abc import Callable
from types import FrameType, MethodType, ModuleType
from typing import Any

from ..callers import project_frame
from ..import_hooks import when_imported
from ..instrument import Instrument

SECOND = 10**9
# Earlier readings start this long before `at`, so that the clock has little way to jump.
LEAD = 5 * SECOND
MOST_REPORTED = 20
_real_ns = time.time_ns


class Attached(Instrument):
    def process_started(self) -> None:
        self.counting, self.count = True, 0
        self.readings: list[tuple[str | None, str]] = []
        self.shift = self.held = 0
        self.at: int | None = None
        if "at" in self.options:
            moment = datetime.datetime.fromisoformat(self.options["at"])
            self.at = int(moment.replace(microsecond=0).timestamp()) * SECOND
            self.at += moment.microsecond * 1000
            self.shift = self.at - LEAD - _real_ns()
        self.functions, self.methods = _functions(self.read), _methods(self.read)
        self.travels = 0
        # As it loads, time-machine takes hold of the functions, and crashes on any but the real.
        with contextlib.suppress(ImportError):
            importlib.import_module("_time_machine")
        self.swap()
        when_imported("freezegun.api", self.tell_freezegun)
        when_imported("time_machine", self.give_way_to_time_machine)

    def collected(self) -> None:
        self.counting = False

    def test_started(self, test: str, is_target: bool) -> None:
        self.counting = is_target

    def test_finished(self, test: str, is_target: bool) -> None:
        self.counting = False

    def observation(self) -> list[tuple[str | None, str]]:
        return self.readings

    def read(self, caller: FrameType) -> int:
        """Return the time in nanoseconds."""
        if self.travels:
            return _real_ns()
        reader = project_frame(caller, self.cached_in_tree) if self.counting else None
        if reader is None:
            return _real_ns() + self.shift
        self.count += 1
        if self.count <= MOST_REPORTED:
            self.readings.append((self.in_tree(reader.f_code.co_filename), self.origin(reader)))
        real = _real_ns()
        now = self.changed(real + self.shift)
        self.shift = now - real
        if now - self.held >= self.options.get("hold", 0) * SECOND or "hold" not in self.options:
            self.held = now
        return self.held

    def changed(self, now: int) -> int:
        """Return what the current reading gives in place of `now`."""
        if self.count != self.options.get("reading"):
            if self.count == 1 and self.at is not None:
                return self.at - LEAD
            return now + int(self.options.get("step", 0) * SECOND)
        if self.at is not None:
            return self.at if self.count == 1 else max(now, self.at)
        return now + (int(self.options["fraction"] * SECOND) - now) % SECOND

    def origin(self, reader: FrameType) -> str:
        outermost = reader
        while outer := project_frame(outermost.f_back, self.cached_in_tree):
            outermost = outer
        return f"{outermost.f_code.co_name}:{outermost.f_lineno}:{outermost.f_lasti}"

    def swap(self) -> None:
        """Exchange the real functions with ours, or ours with the real ones."""
        others = {id(old): new for old, new in self.functions}
        for name, module in list(sys.modules.items()):
            if isinstance(module, ModuleType) and not name.startswith(("_pytest", __name__)):
                # Any other access would load a lazy module.
                names = object.__getattribute__(module, "__dict__")
                names.update({k: others[id(v)] for k, v in list(names.items()) if id(v) in others})
        self.functions = [(new, old) for old, new in self.functions]
        # The classes themselves stay, so that isinstance, pickle and C extensions see no change.
        for (owner, name), method in self.methods.items():
            attributes = gc.get_referents(vars(owner))[0]
            self.methods[owner, name], attributes[name] = attributes[name], method
            ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))

    def tell_freezegun(self, api: Any) -> None:
        """Have it freeze our functions too, where a module has imported them by name."""
        known: set[int] = getattr(api, "_real_time_object_ids", set())
        known.update(id(function) for pair in self.functions for function in pair)

    def give_way_to_time_machine(self, library: Any) -> None:
        """Put the real functions back while it travels, since it rewrites them as C structures."""
        start, stop = library.travel.start, library.travel.stop

        def swap_and_start(travel: Any) -> Any:
            self.travels += 1
            if self.travels == 1:
                self.swap()
            return start(travel)

        def stop_and_swap(travel: Any) -> None:
            stop(travel)
            self.travels -= 1
            if self.travels == 0:
                self.swap()

        library.travel.start, library.travel.stop = swap_and_start, stop_and_swap


def _functions(read: Callable[[FrameType], int]) -> list[tuple[Any, Any]]:
    """Return each function of `time` that reads the clock, with its replacement."""
    localtime = time.localtime

    def in_seconds(real: Any) -> float:
        return read(sys._getframe(1)) / SECOND

    def in_nanoseconds(real: Any) -> int:
        return read(sys._getframe(1))

    def converted(real: Any, seconds: float | None = None) -> Any:
        return real(read(sys._getframe(1)) // SECOND if seconds is None else seconds)

    def formatted(real: Any, *given: Any) -> Any:
        if len(given) == (real.__name__ == "strftime"):
            return real(*given, localtime(read(sys._getframe(1)) // SECOND))
        return real(*given)

    replacements: dict[Any, Any] = {time.time: in_seconds, time.time_ns: in_nanoseconds}
    replacements.update(dict.fromkeys((time.localtime, time.gmtime, time.ctime), converted))
    replacements.update(dict.fromkeys((time.strftime, time.asctime), formatted))
    # A bound method, like a built-in function, takes no `self` when a class holds it.
    return [(real, MethodType(ours, real)) for real, ours in replacements.items()]


def _methods(read: Callable[[FrameType], int]) -> dict[tuple[type, str], Any]:
    """Return the replacement of each method of `datetime` that reads the clock."""
    real = datetime.datetime

    def built(cls: Any, nanoseconds: int, tz: Any, naive: bool = False) -> Any:
        seconds, rest = divmod(nanoseconds, SECOND)
        moment = real.fromtimestamp(seconds, tz)
        zone = None if naive else moment.tzinfo
        return cls(*moment.timetuple()[:6], rest // 1000, zone, fold=moment.fold)

    def now(cls: Any, tz: Any = None) -> Any:
        return built(cls, read(sys._getframe(1)), tz)

    def utcnow(cls: Any) -> Any:
        return built(cls, read(sys._getframe(1)), datetime.timezone.utc, naive=True)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(read(sys._getframe(1)) / SECOND)

    owners = {now: real, utcnow: real, today: datetime.date}
    return {(owner, method.__name__): classmethod(method) for method, owner in owners.items()}
