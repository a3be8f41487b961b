"""Make imports find the checkout before any installed copy of the project."""

from __future__ import annotations

import functools
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

# Set where no sandbox covers the installed copies: the folder of modules that replace them.
FORWARDERS_VARIABLE = "TRIAGE_FORWARDERS"
_USUAL_FINDERS = ("_frozen_importlib", "_distutils_hack", "_virtualenv")


class _CheckoutFinder:
    def __init__(self, roots: list[str]) -> None:
        self.prefixes = tuple(root + os.sep for root in roots)

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = None if name in sys.builtin_module_names else PathFinder.find_spec(name, path)
        return spec if spec and (spec.origin or "").startswith(self.prefixes) else None


def put_checkout_first() -> None:
    """Put PYTHONPATH ahead of .pth files and import hooks."""
    roots = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    # A .pth file may have put its folder, or its import hook, in front.
    sys.path.sort(key=lambda entry: entry not in roots)
    finders: list[Any] = sys.meta_path
    ahead = finders[: finders.index(PathFinder)] if PathFinder in finders else []
    if roots and any(finder.__module__ not in _USUAL_FINDERS for finder in ahead):
        finders.insert(0, _CheckoutFinder(roots))
    if forwarders := os.environ.get(FORWARDERS_VARIABLE):
        _pass_on(forwarders)


def _pass_on(forwarders: str) -> None:
    """Add the folder to the import path of subprocesses that get an environment of their own."""
    import subprocess

    popen: Any = subprocess.Popen
    start = popen.__init__

    @functools.wraps(start)
    def start_with_forwarders(self: object, *arguments: Any, **options: Any) -> None:
        if (given := options.get("env")) is not None:
            entries = list(filter(None, str(given.get("PYTHONPATH", "")).split(os.pathsep)))
            if forwarders not in entries:
                options["env"] = {**given, "PYTHONPATH": os.pathsep.join([*entries, forwarders])}
        start(self, *arguments, **options)

    popen.__init__ = start_with_forwarders
