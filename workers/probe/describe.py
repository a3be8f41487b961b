"""Print what an interpreter is."""

from __future__ import annotations

import compileall
import hashlib
import importlib.util
import json
import os
import platform
import site
import sys


def packages_digest() -> str:
    names = sorted(
        name
        for folder in sys.path
        if os.path.isdir(folder)
        for name in os.listdir(folder)
        if name.endswith((".dist-info", ".egg-info", ".pth"))
    )
    return hashlib.sha256(repr((sys.version, names)).encode()).hexdigest()[:16]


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
        "user_base": site.getuserbase() if site.ENABLE_USER_SITE else None,
    }
    print(json.dumps(description))
