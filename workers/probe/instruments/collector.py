"""Decide when garbage is collected. It never is by itself. Options:

often  collect before each line of the target test's function
after  the same, but only once the function has assigned the variable of this name
"""

from __future__ import annotations

import contextlib
import dis
import gc
import sys
from types import CodeType, FrameType
from typing import Any

from ..instrument import Instrument

# A collection takes long where much is loaded.
MOST_COLLECTIONS = 100


class Attached(Instrument):
    def collected(self) -> None:
        gc.disable()

    def test_started(self, test: str, is_target: bool) -> None:
        self.undo = contextlib.ExitStack()
        if is_target and self.options:
            self.function = test.partition("[")[0].rpartition("::")[2]
            self.left = MOST_COLLECTIONS
            # The trace function may be another instrument's, so this one finds the test's frame.
            sys.setprofile(self.event)
            self.undo.callback(sys.setprofile, None)
            if sys.gettrace() is None:
                sys.settrace(lambda *_: None)
                self.undo.callback(sys.settrace, None)

    def test_finished(self, test: str, is_target: bool) -> None:
        self.undo.close()

    def event(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and self.is_the_test(frame.f_code):
            self.collect_in(frame)

    def collect_in(self, test: FrameType) -> None:
        start, other = _line_that_assigns(test.f_code, self.options.get("after")), test.f_trace

        def trace(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line" and frame.f_lineno > start and self.left:
                self.left -= 1
                gc.collect()
            if other:
                other(frame, event, argument)
            return trace

        test.f_trace = trace

    def is_the_test(self, code: CodeType) -> bool:
        named = f"{self.function}_".startswith(f"{code.co_name}_")
        return named and bool(self.cached_in_tree(code.co_filename))


def _line_that_assigns(code: CodeType, name: str | None) -> int:
    """Return the line of a variable's first assignment, or of any if a patch has renamed it."""
    if name is None:
        return 0
    line = 0
    lines: dict[str, int] = {}
    starts = dict(dis.findlinestarts(code))
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            names = instruction.argval
            lines.setdefault(names if isinstance(names, str) else names[0], line)
    return lines.get(name, min(lines.values(), default=0))
