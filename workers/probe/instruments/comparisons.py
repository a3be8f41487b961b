"""Measure each floating-point comparison that the target makes, and let it go on past failures.

`plans` (see values/taps.py) guard the assertions, and tap the comparisons that no library
makes, with labels `ROLE KEY`: `first` and `second` of an equality; `minuend` and `subtrahend` of
a difference; `measure` and `limit` of a formula over that difference, whose name follows the key.
"""

from __future__ import annotations

import contextlib
import sys
import traceback
from types import FrameType
from typing import Any

from ..instrument import Instrument
from ..values import local_variables
from ..values.float_errors import Bounds, Formula, formula_summary, merged, summary
from ..values.hooks import ComparisonHooks
from ..values.operands import joined, paired
from ..values.taps import rewrite

MOST_COMPARISONS = 60


class Attached(Instrument):
    def process_started(self) -> None:
        self.active = False
        self.groups: dict[str, dict[str, Any]] = {}
        # The comparisons out of bounds since the last assertion ended.
        self.suspects: list[str] = []
        self.other_failures = 0
        self.tapped: dict[str, Any] = {}
        self.differences: dict[str, list[tuple[Any, Any, set[str]]]] = {}
        self.measured: set[str] = set()
        self.libraries = tuple(f"{name}/" for name in self.options["libraries"])
        ComparisonHooks(self.compared, self.options["names"])

    def collected(self) -> None:
        rewrite(self.tree, self.options["plans"], self.tap, guard=self)

    def test_started(self, test: str, is_target: bool) -> None:
        self.active = is_target

    def test_failed(self, test: str, is_target: bool, error: BaseException) -> None:
        if is_target:
            self.blame()

    def test_finished(self, test: str, is_target: bool) -> None:
        self.active = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        # pytest.fail raises no AssertionError, and PyTorch's harness re-raises as Exception.
        failed = isinstance(error, Exception) or type(error).__name__ == "Failed"
        suppressed = self.active and failed and bool(self.suspects)
        if suppressed:
            self.blame()
        self.suspects = []
        return suppressed

    def blame(self) -> None:
        self.other_failures += not self.suspects
        for key in self.suspects:
            self.groups[key]["failed"] = True
        self.suspects = []

    def tap(self, label: str, value: Any) -> None:
        if not self.active:
            return
        role, key, *formula = label.split()
        self.tapped[label] = value
        with contextlib.suppress(Exception):
            if role == "second":
                self.compared("exact", self.tapped.pop(f"first {key}"), value, Bounds())
            elif role == "subtrahend":
                if key in self.measured:
                    self.measured.remove(key)
                    self.differences.pop(key, None)
                pair = paired(self.tapped.pop(f"minuend {key}"), value)
                self.differences.setdefault(key, []).append(pair)
            elif formula:
                labels = [f"{side} {key} {formula[0]}" for side in ("measure", "limit")]
                if all(name in self.tapped for name in labels):
                    self.measured.add(key)
                    self.record_formula(key, formula[0], *map(self.tapped.pop, labels))

    def record_formula(self, key: str, name: str, measure: Any, limit: Any) -> None:
        actuals, expecteds, formats = zip(*self.differences[key])
        measures, limits, _ = paired(measure, limit)
        formula = Formula.worst_of(name, measures, limits)
        self.record("formula", joined(actuals), joined(expecteds), set().union(*formats), formula)

    def compared(self, idiom: str, actual: Any, expected: Any, bounds: Bounds) -> None:
        if self.active:
            self.record(idiom, *paired(actual, expected), bounds)

    def record(
        self, idiom: str, actual: Any, expected: Any, formats: set[str], bounds: Bounds | Formula
    ) -> None:
        frames = self.test_frames()
        if not (formats and frames and len(actual)):
            return
        summarise: Any = summary if isinstance(bounds, Bounds) else formula_summary
        found = summarise(actual, expected, formats, bounds, local_variables.formats_in(frames))
        stack = [
            {"file": self.in_tree(frame.f_code.co_filename), "line": frame.f_lineno}
            for frame in frames
        ]
        place = {"idiom": idiom, "stack": stack, "variant": local_variables.variant(frames[0])}
        found |= place | {"terms": local_variables.terms_in(frames, len(actual)), "failed": False}
        key = repr((place, found.get("formula")))
        if key in self.groups:
            self.groups[key] = merged(self.groups[key], found)
        elif len(self.groups) < MOST_COMPARISONS * (1 + found["exceeded"]):
            self.groups[key] = found
        if found["exceeded"] and key in self.groups:
            self.suspects.append(key)

    def test_frames(self) -> list[FrameType]:
        """Return the checkout's frames, outermost first, if the innermost is test code."""
        frames, files = [], []
        for frame, _ in traceback.walk_stack(sys._getframe()):
            file = self.in_tree(frame.f_code.co_filename)
            if file and not file.startswith(self.libraries) and frame.f_code.co_name != "<module>":
                frames.append(frame)
                files.append(file)
        is_test_code = files and (files[0] in self.options["plans"] or "test" in files[0])
        return frames[::-1] if is_test_code else []

    def observation(self) -> dict[str, Any]:
        return {"comparisons": list(self.groups.values()), "other_failures": self.other_failures}
