"""What a run can be made to observe or to vary.

An instrument is a module in instruments/ with a subclass named `Attached`. A run attaches those
that its conditions name, and stores each one's observation under the same name.
"""

from __future__ import annotations

import importlib
import os
from typing import Any


class Instrument:
    def __init__(self, options: dict[str, Any], tree: str) -> None:
        self.options = options
        self.tree = tree

    def process_started(self) -> None:
        """Before any test file is imported. A forked run has its libraries imported already."""

    def collected(self) -> None:
        """The test files are imported, and no test has run."""

    def test_started(self, test: str, is_target: bool) -> None:
        """Before the test's set-up, that of its class and module included."""

    def test_failed(self, test: str, is_target: bool, error: BaseException) -> None:
        """The test raised `error`, whose traceback still has its frames."""

    def test_finished(self, test: str, is_target: bool) -> None:
        """After the test's tear-down, that of a class or module that it ends included."""

    def observation(self) -> Any:
        """JSON to store, asked for after the last test. None stores nothing."""

    def in_tree(self, path: str) -> str | None:
        return relative_to(self.tree, path)


def relative_to(tree: str, path: str) -> str | None:
    """`path` relative to the checkout, or None if it lies outside."""
    if path.startswith("<"):
        return None
    path = os.path.abspath(path)
    return path[len(tree) + 1 :] if path.startswith(tree + os.sep) else None


def attach(name: str, options: dict[str, Any], tree: str) -> Instrument:
    module = importlib.import_module(f"{__package__}.instruments.{name}")
    instrument: Instrument = module.Attached(options, tree)
    return instrument
