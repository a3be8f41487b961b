"""Report what the run really imported, and how much device memory it took."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

from ..instrument import Instrument

ROOTS = ("", "src", "lib", "python")
# Tests and other instruments replace this.
_list_folder = os.listdir


class Attached(Instrument):
    def observation(self) -> dict[str, Any]:
        torch: Any = sys.modules.get("torch")
        version = getattr(torch, "version", None)
        return {
            "torch_version": str(getattr(version, "__version__", "")) or None,
            "torch_commit": getattr(version, "git_version", None),
            "shadowed": self.shadowed(),
            "peak_device_mib": _peak_device_mib(),
        }

    def shadowed(self) -> dict[str, str]:
        """Return the checkout's own packages that were imported from somewhere else."""
        found, candidates = {}, self.top_names()
        for name, module in list(sys.modules.items()):
            if name not in candidates or not self.in_checkout(name):
                continue
            origin = getattr(module, "__file__", None)
            if isinstance(origin, str) and not self.in_tree(origin) and not is_standard(origin):
                found[name] = origin
        return found

    def top_names(self) -> set[str]:
        """List the checkout's top-level names, which is cheaper than testing each module."""
        names: set[str] = set()
        for root in ROOTS:
            with contextlib.suppress(OSError):
                entries = _list_folder(os.path.join(self.tree, root))
                names.update(entry.partition(".")[0] for entry in entries)
        return names

    def in_checkout(self, name: str) -> bool:
        return any(
            os.path.isfile(os.path.join(self.tree, root, path))
            for root in ROOTS
            for path in (f"{name}.py", f"{name}/__init__.py")
        )


def is_standard(origin: str) -> bool:
    """Return whether a file belongs to the standard library."""
    return origin.startswith(os.path.dirname(os.__file__)) and "site-packages" not in origin


def initialised_backend() -> Any:
    """Return `torch.cuda` or `torch.xpu` if PyTorch has started to use it, else None."""
    backends = (getattr(sys.modules.get("torch"), name, None) for name in ("cuda", "xpu"))
    return next((each for each in backends if each is not None and each.is_initialized()), None)


def _peak_device_mib() -> int | None:
    if (backend := initialised_backend()) is None:
        return None
    return int(max(map(backend.max_memory_allocated, range(backend.device_count())))) >> 20
