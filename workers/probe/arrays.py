"""Handle NumPy arrays and PyTorch tensors alike, without importing either library."""

from __future__ import annotations

import math
import sys
from typing import Any

# The gap between 1 and the next number, by the end of a dtype's name.
_EPSILONS = {"bfloat16": 2**-7, "float16": 2**-10, "float32": 2**-23, "complex64": 2**-23}


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: Any) -> bool:
    return _is_instance(value, "torch", "Tensor")


def is_array(value: Any) -> bool:
    """Return whether it is a NumPy array or a tensor."""
    return _is_instance(value, "numpy", "ndarray") or is_tensor(value)


def has_dtype(value: Any) -> bool:
    """Return whether it is a NumPy array, a NumPy scalar or a tensor."""
    return is_array(value) or _is_instance(value, "numpy", "generic")


def dtype_of(array: Any) -> str:
    return str(array.dtype).rpartition(".")[2]


def epsilon_of(array: Any) -> float:
    return _EPSILONS.get(dtype_of(array), sys.float_info.epsilon)


def elements(array: Any, most: int) -> list[Any]:
    """Return all of an array's elements, or an even sample that includes the last."""
    flat = array.reshape(-1)
    step = max(1, math.ceil(len(flat) / most))
    return [*flat[::step].tolist(), *(flat[-1:].tolist() if step > 1 else ())]


def taken(array: Any, axis: int, indices: list[int]) -> Any:
    """Return a copy with only these indices along an axis."""
    return array[(slice(None),) * axis + (indices,)]
