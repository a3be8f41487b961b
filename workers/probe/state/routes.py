"""Find the attributes and environment variables through which code may locate a folder."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from .objects import AttributesWatch
from .walker import Walker

MOST_ROUTES = 8


class VariableReads:
    """Notes the variables that the project's own code asks for."""

    def __init__(self, in_tree: Callable[[str], str | None]) -> None:
        self.names: dict[str, None] = {}
        kind: Any = type(os.environ)
        read = kind.__getitem__

        def noting(environ: Any, name: Any) -> Any:
            frame: Any = sys._getframe(1)
            while frame and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame = frame.f_back
            # At import time is too early for a test to set it.
            if frame and frame.f_code.co_name != "<module>" and in_tree(frame.f_code.co_filename):
                self.names[str(name)] = None
            return read(environ, name)

        kind.__getitem__ = noting


def attributes_towards(
    target: str, tree: str, walker: Walker, file_of: Callable[[str], str | None]
) -> list[dict[str, Any]]:
    """Return attributes that name the target, or a path above or below; nearest first."""
    found = sorted(_leading_to(target, tree, walker), key=lambda route: route[0])
    values = [path for *_, path in found]
    return [
        {
            "module": watch.place.module,
            "path": watch.place.path,
            "file": file_of(watch.place.module),
            "name": name,
            "is_path": not isinstance(watch.before[name], str),
            "leaf": "" if os.path.isdir(path) else os.path.basename(path),
            # Attributes with one value have one number.
            "value": values.index(path),
        }
        for _, watch, name, path in found[:MOST_ROUTES]
    ]


def _leading_to(target: str, tree: str, walker: Walker) -> Iterator[tuple[int, Any, str, str]]:
    for watch in walker.watches:
        if not isinstance(watch, AttributesWatch) or watch.place.module not in walker.own_modules:
            continue
        for name, value in watch.before.items():
            if not issubclass(type(value), (str, PurePath)) or str(name).startswith("__"):
                continue
            path = os.path.abspath(os.path.expanduser(str(value).replace("\0", "")))
            related = f"{target}/".startswith(f"{path}/") or path.startswith(f"{target}/")
            # The project's root leads to much else that the test needs.
            if related and path not in (tree, "/") and not _holds_code(path, tree):
                yield abs(path.count("/") - target.count("/")), watch, name, path


def _holds_code(path: str, tree: str) -> bool:
    inside = path.startswith(f"{tree}/") and os.path.isdir(path)
    return inside and any(name.endswith(".py") for name in os.listdir(path))
