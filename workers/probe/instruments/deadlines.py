"""Change the durations that Hypothesis measures, without making anything take longer. Options:

slow     "example" for the target's first example, or "draws" for the generation of its data
seconds  how much longer that seems to take

Without them nothing seems to take any time, so that no time limit is reached.
"""

from __future__ import annotations

import sys
import time

from ..instrument import Instrument

# The module and the function that time each.
_TIMERS = {
    "example": ("hypothesis.core", "test"),
    "draws": ("hypothesis.internal.conjecture.data", "draw"),
}


class Attached(Instrument):
    def test_started(self, test: str, is_target: bool) -> None:
        if is_target:
            self.real, self.readings = time.perf_counter, 0
            time.perf_counter = self.read

    def test_finished(self, test: str, is_target: bool) -> None:
        if is_target:
            time.perf_counter = self.real

    def read(self) -> float:
        caller, slow = sys._getframe(1), self.options.get("slow")
        module = str(caller.f_globals.get("__name__"))
        if not module.startswith("hypothesis."):
            return self.real()
        if slow is None:
            return self.real() / 1e6
        if (module, caller.f_code.co_name) != _TIMERS[slow]:
            return self.real()
        # The first two readings are the start and the end of the first example.
        self.readings += slow == "draws" or self.readings < 2
        return self.real() + self.readings * float(self.options["seconds"])
