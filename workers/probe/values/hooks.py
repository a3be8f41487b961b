"""Have the comparison functions of the common libraries report their operands and bounds."""

from __future__ import annotations

import contextlib
import functools
import math
import unittest
from collections.abc import Callable
from typing import Any

from ..import_hooks import when_imported
from .float_errors import Bounds

Seen = tuple[str, Any, Any, Bounds]


# Each reader has the signature of the function whose arguments it reads.
def _allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, *_: Any, **__: Any) -> Seen:
    return "allclose", a, b, Bounds(float(rtol), float(atol))


def _assert_allclose(
    actual: Any, desired: Any, rtol: float = 1e-7, atol: float = 0, *_: Any, **__: Any
) -> Seen:
    return "allclose", actual, desired, Bounds(float(rtol), float(atol))


def _decimals(default: int) -> Callable[..., Seen]:
    def read(actual: Any, desired: Any, decimal: int = default, *_: Any, **__: Any) -> Seen:
        return "decimal", actual, desired, Bounds(atol=1.5 * 10.0**-decimal)

    return read


def _exact(actual: Any, desired: Any, *_: Any, **__: Any) -> Seen:
    return "exact", actual, desired, Bounds()


def _equal(_case: Any, first: Any, second: Any, *_: Any, **__: Any) -> Seen:
    return _exact(first, second)


def _almost_equal(
    _case: Any, first: Any, second: Any, places: Any = None, msg: Any = None, delta: Any = None
) -> Seen:
    allowed = 0.5 * 10.0 ** -(7 if places is None else places) if delta is None else delta
    return "places", first, second, Bounds(atol=float(allowed))


def _isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0) -> Seen:
    return "isclose", a, b, Bounds(float(rel_tol), float(abs_tol), added=False)


def _approx(approx: Any, actual: Any) -> Seen:
    rtol = (1e-6 if approx.abs is None else 0) if approx.rel is None else approx.rel
    atol = 1e-12 if approx.abs is None else approx.abs
    return "approx", actual, approx.expected, Bounds(float(rtol), float(atol), added=False)


def _tensor_pair(_pair: Any, actual: Any, expected: Any, **named: Any) -> Seen:
    return "torch", actual, expected, Bounds(float(named["rtol"]), float(named["atol"]))


def _number_pair(pair: Any) -> Seen:
    return "torch", pair.actual, pair.expected, Bounds(float(pair.rtol), float(pair.atol))


class ComparisonHooks:
    """Wraps the comparison functions of unittest, pytest, NumPy and PyTorch."""

    def __init__(self, report: Callable[[str, Any, Any, Bounds], None], names: list[str]) -> None:
        """Compilers know some functions by identity, so those are wrapped only if in `names`."""
        self.report, self.names, self.depth = report, names, 0
        self.wrap(unittest.TestCase, assertAlmostEqual=_almost_equal, assertEqual=_equal)
        self.wrap(unittest.TestCase, assertListEqual=_equal, assertTupleEqual=_equal)
        self.wrap_if_named(math, isclose=_isclose)
        when_imported("pytest", self.wrap_pytest)
        when_imported("numpy", self.wrap_numpy)
        when_imported("numpy.testing", self.wrap_numpy_testing)
        when_imported("torch", self.wrap_torch)
        when_imported("torch.testing._comparison", self.wrap_torch_testing)

    def wrap_pytest(self, pytest: Any) -> None:
        base = [kind for kind in type(pytest.approx(0)).__mro__ if "Approx" in kind.__name__][-1]
        for kind in (base, *base.__subclasses__()):
            if "__eq__" in vars(kind):
                self.wrap(kind, __eq__=_approx)

    def wrap_numpy(self, numpy: Any) -> None:
        self.wrap_if_named(numpy, allclose=_allclose, isclose=_allclose, array_equal=_exact)

    def wrap_numpy_testing(self, testing: Any) -> None:
        self.wrap(
            testing,
            assert_allclose=_assert_allclose,
            assert_almost_equal=_decimals(7),
            assert_array_almost_equal=_decimals(6),
            assert_array_equal=_exact,
            assert_equal=_exact,
        )

    def wrap_torch(self, torch: Any) -> None:
        for owner in (torch, torch.Tensor):
            self.wrap_if_named(owner, allclose=_allclose, isclose=_allclose, equal=_exact)

    def wrap_torch_testing(self, comparison: Any) -> None:
        self.wrap(comparison.TensorLikePair, _compare_regular_values_close=_tensor_pair)
        self.wrap(comparison.NumberPair, compare=_number_pair)

    def wrap_if_named(self, owner: Any, **readers: Callable[..., Seen]) -> None:
        self.wrap(owner, **{name: read for name, read in readers.items() if name in self.names})

    def wrap(self, owner: Any, **readers: Callable[..., Seen]) -> None:
        for name, read in readers.items():
            if hasattr(owner, name):
                setattr(owner, name, self.reporting(getattr(owner, name), read))

    def reporting(self, original: Any, read: Callable[..., Seen]) -> Callable[..., Any]:
        @functools.wraps(original)
        def compare(*arguments: Any, **named: Any) -> Any:
            seen = None
            if not self.depth:
                with contextlib.suppress(Exception):
                    seen = read(*arguments, **named)
                    self.report(*seen)
            # These functions call one another, but an exact one may hold an approximate operand.
            step = seen is not None and seen[0] != "exact"
            self.depth += step
            try:
                return original(*arguments, **named)
            finally:
                self.depth -= step

        return compare
