"""Report which kinds of thing the target does, so that other experiments can be left out."""

from __future__ import annotations

import sys
from types import FrameType

from ..callers import project_frame
from ..instrument import Instrument

# For each kind, the names of the built-in functions that show it.
_FUNCTIONS = {
    "threads": "start_new_thread start_joinable_thread",
    "sleeps": "sleep",
    "waits": "monotonic monotonic_ns perf_counter perf_counter_ns fork fork_exec posix_spawn"
    " system poll select connect setitimer alarm",
    "local time": "localtime mktime ctime strftime fromtimestamp timestamp astimezone",
    "listings": "listdir scandir",
}
_KINDS = {name: kind for kind, names in _FUNCTIONS.items() for name in names.split()}
_ASYNCIO_KINDS = {"create_task": "tasks", "sleep": "sleeps"}


class Attached(Instrument):
    def process_started(self) -> None:
        self.seen: set[str] = set()

    def test_started(self, test: str, is_target: bool) -> None:
        if is_target:
            sys.setprofile(self.event)

    def test_finished(self, test: str, is_target: bool) -> None:
        if is_target:
            sys.setprofile(None)
            # A thread that an import started counts too, and so do PyTorch's native ones.
            if len(sys._current_frames()) > 1 or "torch" in sys.modules:
                self.seen.add("threads")

    def event(self, frame: FrameType, event: str, function: object) -> None:
        kind = None
        if event == "c_call":
            kind = _KINDS.get(getattr(function, "__name__", ""))
        elif event == "call" and str(frame.f_globals.get("__name__")).startswith("asyncio."):
            kind = _ASYNCIO_KINDS.get(frame.f_code.co_name)
        if kind and kind not in self.seen and project_frame(frame, self.cached_in_tree):
            self.seen.add(kind)

    def observation(self) -> list[str]:
        return sorted(self.seen)
