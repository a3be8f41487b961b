"""Print which devices this interpreter's PyTorch sees, and whether each can compute."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import json
import os
import warnings
from typing import Any

# A card that another job has filled, or holds in exclusive mode, is not broken.
BUSY_ERRORS = ("out of memory", "busy")


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0][:300]


def marks(family: str, properties: Any) -> list[str]:
    """Return a card's UUID and PCI address as its vendor's tool prints them, if known."""
    found = []
    with contextlib.suppress(AttributeError, ValueError):
        uuid = str(properties.uuid).lower()
        raw = bytes.fromhex(uuid.replace("-", ""))
        if family == "cuda":
            found.append(f"gpu-{uuid}")
        elif family == "rocm":
            found.append(f"gpu-{raw.decode().lower()}")
        elif raw.startswith(b"\x86\x80"):
            found.append(f"{raw[7]:02x}{raw[6]:02x}:{raw[8]:02x}:{raw[9]:02x}")
    with contextlib.suppress(AttributeError):
        address = (properties.pci_domain_id, properties.pci_bus_id, properties.pci_device_id)
        found.append("{:04x}:{:02x}:{:02x}".format(*address))
    return found


def _fault(torch: Any, device: str) -> str | None:
    """Return why a device cannot compute, if so. A build without its kernels still lists it."""
    try:
        total = (torch.ones(2, device=device) + 1).sum().item()
    except Exception as error:
        return None if any(word in str(error) for word in BUSY_ERRORS) else _first_line(error)
    return None if total == 4 else f"it adds 2 and 2 to {total}"


def _devices(torch: Any, family: str) -> list[dict[str, Any]]:
    if family == "mps":
        return [{}] if torch.backends.mps.is_available() else []
    name = "xpu" if family == "xpu" else "cuda"
    backend = getattr(torch, name)
    if not backend.is_available():
        return []
    # Until then the count is the management library's, not the runtime's.
    backend.init()
    found = []
    for index in range(backend.device_count()):
        properties = backend.get_device_properties(index)
        described = {"model": properties.name, "marks": marks(family, properties)}
        found.append({**described, "fault": _fault(torch, f"{name}:{index}")})
    return found


def _built_for(torch: Any, family: str) -> bool:
    if family == "mps":
        return hasattr(torch.backends, "mps") and bool(torch.backends.mps.is_built())
    if family == "xpu":
        return bool(getattr(torch._C, "_has_xpu", False))
    return bool(torch.version.hip if family == "rocm" else torch.version.cuda)


def view(torch: Any, family: str) -> dict[str, Any]:
    """Return what PyTorch reports about one device family."""
    seen: dict[str, Any] = {"torch": str(torch.__version__), "built": _built_for(torch, family)}
    # A driver that is too old is only warned of.
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            seen["devices"] = _devices(torch, family) if seen["built"] else []
        except Exception as error:
            return {**seen, "said": _first_line(error)}
    return {**seen, "said": _first_line(warned[-1].message) if warned else None}


def main(family: str, *masks: str) -> None:
    os.environ.update(mask.partition("=")[::2] for mask in masks)
    has_torch = importlib.util.find_spec("torch") is not None
    print(json.dumps(view(importlib.import_module("torch"), family) if has_torch else {}))
