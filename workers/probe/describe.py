"""Print the interpreter's version, packages and folders as JSON."""

from __future__ import annotations

import compileall
import contextlib
import hashlib
import importlib.util
import json
import os
import platform
import site
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def packages_digest() -> str:
    """Return a digest of the Python version and the installed packages."""
    names = sorted(
        name
        for folder in sys.path
        if os.path.isdir(folder)
        for name in os.listdir(folder)
        if name.endswith((".dist-info", ".egg-info", ".pth"))
    )
    return hashlib.sha256(repr((sys.version, names)).encode()).hexdigest()[:16]


def hooked() -> list[tuple[str, str]]:
    """Return the names that editable installs provide through import hooks, with their paths."""
    places: dict[str, str] = {}
    for name in sorted(_editable_names()):
        for finder in sys.meta_path:
            # Asking meson-python's or scikit-build's hook would start a build in the user's tree.
            if finder is PathFinder or {"rebuild", "_rebuild"} & set(dir(finder)):
                continue
            with contextlib.suppress(Exception):
                if (spec := finder.find_spec(name, None)) and spec.origin:
                    places[name] = spec.origin.removesuffix("/__init__.py")
    for name, module in list(sys.modules.items()):
        # setuptools lists namespace packages here too.
        if name.startswith("__editable__"):
            places.update(getattr(module, "MAPPING", {}))
    return sorted(
        (name, place if os.path.exists(place) else f"{place}.py")
        for name, place in places.items()
        if os.path.isabs(place)
    )


def _editable_names() -> set[str]:
    # Those of the `editables` library, which hatch and pdm use.
    names = {name for finder in sys.meta_path for name in getattr(finder, "_redirections", ())}
    for folder in filter(os.path.isdir, sys.path):
        for record in Path(folder).glob("*.dist-info/direct_url.json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                if json.loads(record.read_bytes())["dir_info"]["editable"]:
                    names.add(record.parent.name.partition("-")[0])
                    names.update(record.with_name("top_level.txt").read_text().split())
    return names


def main() -> None:
    # The sandbox cannot write here, so each run would otherwise compile the probe anew.
    compileall.compile_dir(os.path.dirname(__file__), quiet=2)
    folders = [sys.prefix, sys.base_prefix, *sys.path]
    description = {
        "path": sys.executable,
        "version": platform.python_version(),
        "has_pytest": importlib.util.find_spec("pytest") is not None,
        "packages": packages_digest(),
        "folders": sorted({folder for folder in folders if os.path.exists(folder)}),
        "hooked": hooked(),
        "user_base": site.getuserbase() if site.ENABLE_USER_SITE else None,
    }
    print(json.dumps(description))
