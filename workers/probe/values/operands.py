"""Flatten numbers, arrays, tensors and containers of them into sequences of a known format."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Mapping
from typing import Any

from ..arrays import has_dtype, is_tensor

# Bits of significand.
PRECISION = {"float64": 53, "float32": 24, "tf32": 11, "float16": 11, "bfloat16": 8}
_PARTS = {"complex128": "float64", "complex64": "float32", "complex32": "float16"}


def format_of(dtype: object) -> str | None:
    """Return the floating-point format of a NumPy or PyTorch dtype, or None."""
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
    name = _PARTS.get(name, name)
    return name if name in PRECISION else None


def rounded(value: complex, bits: int) -> complex:
    """Round a value to `bits` bits of significand."""
    if isinstance(value, complex):
        return complex(rounded(value.real, bits), rounded(value.imag, bits))
    fraction, exponent = math.frexp(value)
    return math.ldexp(round(fraction * 2**bits), exponent - bits)


def paired(actual: Any, expected: Any) -> tuple[Any, Any, set[str]]:
    """Return both sides flat and equally long, and their formats. Raise unless both are numeric."""
    formats: set[str] = set()
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise ValueError("the keys differ")
        actual, expected = [actual[key] for key in expected], list(expected.values())
    first, second = _widened(actual, formats), _widened(expected, formats)
    numpy: Any = sys.modules.get("numpy")
    if numpy is not None:
        first, second = numpy.broadcast_arrays(first, second)
        return first.ravel(), second.ravel(), formats
    first, second = _flat(first), _flat(second)
    if len(second) == 1:
        second *= len(first)
    if len(first) != len(second):
        raise ValueError("the lengths differ")
    return first, second, formats


def joined(sides: Any) -> Any:
    """Concatenate several flat sequences that `paired` returned."""
    numpy: Any = sys.modules.get("numpy")
    return _flat(list(sides)) if numpy is None else numpy.concatenate(sides)


def _widened(value: Any, formats: set[str]) -> Any:
    if is_tensor(value):
        formats.update(filter(None, [_tensor_format(value)]))
        wide = value.detach().cpu()
        wide = wide.cdouble().resolve_conj() if value.is_complex() else wide.double()
        return wide.resolve_neg().numpy() if "numpy" in sys.modules else wide.tolist()
    if has_dtype(value) and value.dtype.kind in "fciu":
        formats.update(filter(None, [format_of(value.dtype)]))
        return value.astype(complex if value.dtype.kind == "c" else float)
    if isinstance(value, (list, tuple)):
        return [_widened(item, formats) for item in value]
    if isinstance(value, (float, complex)):
        formats.add("float64")
        return value
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError("not a number")


def _tensor_format(tensor: Any) -> str | None:
    name = format_of(tensor.dtype)
    if name == "float32" and tensor.is_cuda:
        matmul = sys.modules["torch"].backends.cuda.matmul
        # The older flag raises once the newer setting has been used.
        newer = getattr(matmul, "fp32_precision", None)
        if newer == "tf32" or (newer is None and matmul.allow_tf32):
            return "tf32"
    return name


def _flat(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _flat(item)] if isinstance(value, list) else [value]
