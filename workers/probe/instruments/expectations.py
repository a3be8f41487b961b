"""Report what the target compared when it first failed, and which checkout files it read.

`plans` (see values/taps.py) tap the expressions whose last values are wanted.
"""

from __future__ import annotations

import contextlib
import datetime
import math
import os
import sys
import tempfile
import traceback
from types import FrameType
from typing import Any

from ..arrays import has_dtype
from ..instrument import Instrument
from ..values.taps import rewrite

MOST_FILES = 300
MOST_CHARACTERS = 300_000
MOST_ELEMENTS = 10_000
_READS = ("open", "os.listdir", "os.scandir", "sqlite3.connect")


class Attached(Instrument):
    def process_started(self) -> None:
        self.values: dict[str, Any] = {}
        self.reads: dict[str, list[str]] = {}
        self.found: dict[str, Any] | None = None
        self.libraries = tuple(f"{name}/" for name in self.options["libraries"])
        # Nothing that holds one of these will be the same on another machine or day.
        home, today = os.path.expanduser("~"), datetime.date.today().isoformat()
        self.fleeting = [self.tree, tempfile.gettempdir() + os.sep, home + os.sep, today]
        sys.addaudithook(self.audited)

    def collected(self) -> None:
        rewrite(self.tree, self.options["plans"], self.values.__setitem__)

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _READS or self.found is not None or len(self.reads) >= MOST_FILES:
            return
        with contextlib.suppress(Exception):
            path = self.in_tree(os.fsdecode(arguments[0]))
            if path and not path.endswith((".py", ".pyc")) and "__pycache__" not in path:
                reader = self.reader(sys._getframe(1))
                if reader and reader not in self.reads.setdefault(path, []):
                    self.reads[path].append(reader)

    def reader(self, frame: FrameType | None) -> str | None:
        """Return the innermost project file on the stack, unless an import is reading."""
        while frame is not None and "importlib._bootstrap" not in frame.f_code.co_filename:
            file = self.in_tree(frame.f_code.co_filename)
            if file and not file.startswith(self.libraries):
                return file
            frame = frame.f_back
        return None

    def test_failed(self, test: str, is_target: bool, error: BaseException) -> None:
        if not is_target or self.found is not None:
            return
        while not isinstance(error, AssertionError) and error.__cause__ is not None:
            error = error.__cause__
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        own = [frame for frame in frames if self.in_tree(frame.f_code.co_filename)]
        words = [v for frame in own for v in frame.f_locals.values() if type(v) is str]
        snapshot = _snapshot(frames)
        values = {label: _as_literal(value) for label, value in (self.values | snapshot).items()}
        self.found = {
            "values": {label: text for label, text in values.items() if text is not None},
            "reads": self.reads,
            "words": [word for word in words if len(word) < 200][:50],
            "fleeting": self.fleeting,
        }

    def observation(self) -> dict[str, Any] | None:
        return self.found


def _snapshot(frames: list[FrameType]) -> dict[str, Any]:
    """Return the expected and the actual text from expecttest's own frames."""
    found: dict[str, Any] = {}
    for frame in frames:
        name, variables = frame.f_code.co_name, frame.f_locals
        is_inline = name.startswith(("assertExpectedInline", "assert_expected_inline"))
        if is_inline and {"actual", "expect"} <= variables.keys():
            found.setdefault("inline expected", variables["expect"])
            found["inline actual"] = variables["actual"]
        elif name == "assertExpected" and {"s", "expected"} <= variables.keys():
            found |= {"file expected": variables["expected"], "file actual": variables["s"]}
    return found


def _as_literal(value: Any) -> str | None:
    """Return a Python literal for the value; None if it is too large or is not plain data."""
    try:
        text = ascii(_plain(value))
    except (TypeError, ValueError, RuntimeError):
        return None
    return text if len(text) <= MOST_CHARACTERS else None


def _plain(value: Any) -> Any:
    if has_dtype(value):
        if math.prod(value.shape) > MOST_ELEMENTS:
            raise ValueError("too large")
        return _plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("no literal")
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return kind(map(_plain, value))
    raise TypeError("not plain data")
