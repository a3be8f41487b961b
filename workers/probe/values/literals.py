"""Write a value as a Python literal, which can be read back without running anything."""

from __future__ import annotations

import math
from typing import Any

from .operands import is_array, is_tensor

MOST_CHARACTERS = 300_000
MOST_ELEMENTS = 10_000


def as_literal(value: Any) -> str | None:
    """Return the literal, or None for a value that is too large or is not plain data."""
    try:
        text = ascii(_plain(value))
    except (TypeError, ValueError, RuntimeError):
        return None
    return text if len(text) <= MOST_CHARACTERS else None


def _plain(value: Any) -> Any:
    if is_array(value) or is_tensor(value):
        if math.prod(value.shape) > MOST_ELEMENTS:
            raise ValueError("too large")
        return _plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("no literal")
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return kind(map(_plain, value))
    raise TypeError("not plain data")
