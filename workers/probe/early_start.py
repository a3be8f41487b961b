"""Import pytest in a new interpreter before its one run is asked for.

Every run under pytest begins with that import, and it reads nothing of the project's.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys

from .instrument import relative_to

_READ_AT_START = ("sitecustomize", "usercustomize")


def import_pytest() -> None:
    """Import pytest and its built-in plugins. If that fails, the run itself will say why."""
    gc.disable()
    with contextlib.suppress(Exception):
        for ours in ("run", "pytest_driver"):
            importlib.import_module(f"{__package__}.{ours}")
        for name in getattr(sys.modules["_pytest.config"], "default_plugins", ()):
            importlib.import_module(f"_pytest.{name}")
    gc.freeze()
    gc.enable()


def loaded_from(tree: str) -> list[str]:
    """Return the checkout's files that are in memory."""
    origins = [
        vars(m).get("__file__") for m in list(sys.modules.values()) if hasattr(m, "__dict__")
    ]
    inside = (relative_to(tree, origin) for origin in origins if isinstance(origin, str))
    return sorted(filter(None, inside))


def is_usable() -> bool:
    """Return whether pytest is imported, and the checkout has no say in any loaded module."""
    loaded = {name.partition(".")[0] for name in (*sys.modules, *_READ_AT_START)}
    # The checkout may have changed since Python listed it.
    importlib.invalidate_caches()
    for root in filter(os.path.isdir, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        if any(name.partition(".")[0] in loaded for name in os.listdir(root)):
            return False
    # Elsewhere a fork is not safe without a new program.
    return sys.platform == "linux" and f"{__package__}.pytest_driver" in sys.modules
