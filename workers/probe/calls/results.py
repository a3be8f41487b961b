"""Encode values as JSON, so that the results of two versions of the code can be compared."""

from __future__ import annotations

import enum
import hashlib
import math
import re
import sys
from collections.abc import Mapping
from typing import Any

from .. import arrays

MOST_ITEMS = 48
MOST_DEPTH = 5
MOST_CHARACTERS = 200
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def attributes(value: Any) -> dict[str, Any]:
    """Return the public attributes of an object that is no more than its attributes."""
    if isinstance(value, (type, enum.Enum, Mapping, list, tuple)) or arrays.is_array(value):
        return {}
    return {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}


def _short(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    return text[:40] + hashlib.sha256(text.encode(errors="replace")).hexdigest()


class ValueEncoder:
    """Encodes values, noting the coarsest precision and largest magnitude of their floats."""

    def __init__(self) -> None:
        self.epsilon, self.magnitude = sys.float_info.epsilon, 0.0

    def __call__(self, value: Any, depth: int = 0) -> Any:
        if arrays.has_dtype(value):
            return self._array(value, depth)
        if value is None or type(value) is bool:
            return value
        if type(value) is int:
            return value if abs(value) < 2**63 else _short(hex(value))
        if isinstance(value, float) and math.isfinite(value):
            self.magnitude = max(self.magnitude, abs(value))
            return value
        if isinstance(value, complex):
            return [self(value.real), self(value.imag)]
        return self._compound(value, depth + 1) if depth < MOST_DEPTH else None

    def _compound(self, value: Any, depth: int) -> Any:
        if isinstance(value, (set, frozenset)):
            value = sorted(value, key=repr)
        elif isinstance(value, Mapping):
            value = sorted(value.items(), key=lambda item: repr(item[0]))
        elif attributes(value):
            value = sorted(attributes(value).items())
        if not isinstance(value, (list, tuple)):
            return _short(_ADDRESS.sub("", repr(value)))
        items = [*value[:MOST_ITEMS], *([len(value), value[-1]] if value[MOST_ITEMS:] else ())]
        return [self(item, depth) for item in items]

    def _array(self, array: Any, depth: int) -> Any:
        self.epsilon = max(self.epsilon, arrays.epsilon_of(array))
        values = [self(item, depth) for item in arrays.elements(array, MOST_ITEMS)]
        return [str(tuple(array.shape)), values] if array.shape else values[0]


def parts_of(value: Any) -> dict[str, Any]:
    """Split a result into its fields, since a commit may change one of them on purpose."""
    if isinstance(value, tuple) and 0 < len(value) <= 4:
        return {".__len__()": len(value), **{f"[{i}]": item for i, item in enumerate(value)}}
    if isinstance(value, dict) and len(value) <= MOST_ITEMS:
        return {".keys()": sorted(value, key=repr), **{f"[{k!r}]": v for k, v in value.items()}}
    return {f".{name}": item for name, item in attributes(value).items()} or {"": value}


def shown(value: Any) -> str:
    """Return a short text for a value, without memory addresses."""
    if arrays.is_array(value) and math.prod(value.shape) > 6:
        first = ", ".join(f"{item!r:.9}" for item in value.reshape(-1)[:3].tolist())
        return f"<{arrays.dtype_of(value)} {tuple(value.shape)}: {first}, ...>"
    text = repr(value)
    if _ADDRESS.search(text) and not isinstance(value, (list, tuple, dict)):
        fields = ", ".join(f"{name}={item!r}" for name, item in attributes(value).items())
        text = f"{type(value).__name__}({fields})"
    text = _ADDRESS.sub("", text).encode(errors="replace").decode()
    return text if len(text) <= 100 else f"{text[:65]} ... {text[-30:]}"
