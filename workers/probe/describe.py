"""Print what an interpreter is, and on request which devices its PyTorch sees."""

from __future__ import annotations

import compileall
import hashlib
import importlib
import importlib.util
import json
import os
import platform
import site
import sys

# For projects that reach a GPU without PyTorch.
DEVICE_NODES = {"cuda": "/dev/nvidia0", "rocm": "/dev/kfd"}


def devices() -> list[dict[str, str | None]]:
    if importlib.util.find_spec("torch") is None:
        return [{"family": name} for name, node in DEVICE_NODES.items() if os.path.exists(node)]
    torch = importlib.import_module("torch")
    found: list[dict[str, str | None]] = []
    for family, name in (("rocm" if torch.version.hip else "cuda", "cuda"), ("xpu", "xpu")):
        backend = getattr(torch, name, None)
        if backend is not None and backend.is_available():
            models = map(backend.get_device_name, range(backend.device_count()))
            found += [{"family": family, "model": model} for model in models]
    if torch.backends.mps.is_available():
        found.append({"family": "mps"})
    return found


def packages_digest() -> str:
    names = sorted(
        name
        for folder in sys.path
        if os.path.isdir(folder)
        for name in os.listdir(folder)
        if name.endswith((".dist-info", ".egg-info", ".pth"))
    )
    return hashlib.sha256(repr((sys.version, names)).encode()).hexdigest()[:16]


def main(subject: str = "interpreter") -> None:
    if subject == "devices":
        print(json.dumps(devices()))
        return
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
