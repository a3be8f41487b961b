"""List the files that a bare `pytest` collects in the working folder, without importing them."""

from __future__ import annotations

from typing import Any

import pytest
from _pytest.reports import CollectReport

from .instrument import relative_to
from .recorder import Recorder


class CollectorListing:
    """A pytest plugin that reports each collected file, as in `pkg/a.py::DoctestModule`."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.found: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        # Before pytest 8 a package is a kind of file.
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        path = str(getattr(collector, "path", None) or collector.fspath)
        if file := relative_to(self.recorder.tree, path):
            self.found.append(f"{file}::{type(collector).__name__}")
        return CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collection_finish(self) -> None:
        self.recorder.emit("collected", tests=self.found)
