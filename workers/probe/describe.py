"""Print what an interpreter is."""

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
    names = sorted(
        name
        for folder in sys.path
        if os.path.isdir(folder)
        for name in os.listdir(folder)
        if name.endswith((".dist-info", ".egg-info", ".pth"))
    )
    return hashlib.sha256(repr((sys.version, names)).encode()).hexdigest()[:16]


def hooked() -> list[tuple[str, str]]:
    """The names that editable installs provide through import hooks, and their files or folders."""
    names = {
        name
        for module in list(sys.modules.values())
        if getattr(module, "__name__", "").startswith("__editable__")
        for name in getattr(module, "MAPPING", ())
    }
    for folder in filter(os.path.isdir, sys.path):
        for record in Path(folder).glob("*.dist-info/direct_url.json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                if json.loads(record.read_bytes())["dir_info"]["editable"]:
                    names.add(record.parent.name.partition("-")[0])
                    names.update(record.with_name("top_level.txt").read_text().split())
    found = []
    for name in sorted(names):
        for finder in sys.meta_path:
            with contextlib.suppress(Exception):
                if finder is not PathFinder and (spec := finder.find_spec(name, None)):
                    is_package = os.path.basename(spec.origin or "") == "__init__.py"
                    place = os.path.dirname(spec.origin or "") if is_package else spec.origin
                    if place and os.path.isabs(place):
                        found.append((name, place))
    return found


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
