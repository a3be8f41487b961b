"""The bound that the recipe writes, in each idiom, and that the patched test then passes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.real_parts import require_module
from tests.shared_suites import open_suite
from triage.analysis.causes.table import candidates
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.numerics import samples
from triage.analysis.diagnosis.numerics.bounds import judge_bound
from triage.analysis.diagnosis.numerics.rounding import measure_rounding
from triage.analysis.repair.tolerances import recipe, round_bound

# Off by 2**-19 (1.9e-6) at 1.3, one up and one down, whatever the machine.
TESTS = """
import math
import unittest

import numpy as np
import pytest

WANT = np.float32([1.3, 1.3])
GOT = WANT + np.float32([2**-19, -(2**-19)])
got, want = float(GOT[0]), float(WANT[0])
SHARED = 1e-7


def with_default(a, b, tol=1e-7):
    np.testing.assert_allclose(a, b, rtol=tol)


def with_keywords(a, b, **bounds):
    np.testing.assert_allclose(a, b, **bounds)


def with_constant(a, b):
    np.testing.assert_allclose(a, b, rtol=2e-7)


def relative_error(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


def test_default():
    np.testing.assert_allclose(GOT, WANT)


def test_shared_constant():
    np.testing.assert_allclose(GOT, WANT, SHARED)


def test_local():
    tolerance = 1e-7
    assert np.allclose(GOT, WANT, rtol=0, atol=tolerance)


def test_helper_default():
    with_default(GOT, WANT)


def test_helper_keywords():
    with_keywords(GOT, WANT)


def test_helper_constant():
    with_constant(WANT, WANT)
    with_constant(GOT, WANT)


def test_approx():
    assert got == pytest.approx(want)


def test_isclose():
    assert math.isclose(got, want, rel_tol=1e-6)


def test_formula():
    difference = GOT - WANT
    assert np.abs(difference).max() < 1e-6


def test_relative_formula():
    assert abs(got - want) <= 1e-7 * abs(want)


def test_formula_in_helper():
    assert relative_error(GOT, WANT) < 1e-7


def test_decimal():
    np.testing.assert_array_almost_equal(GOT, WANT, decimal=6)


def test_exact():
    assert 0.1 + 0.2 == 0.3


def test_twice():
    np.testing.assert_allclose(GOT, WANT, rtol=1e-6)
    np.testing.assert_array_equal(-GOT, -WANT)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_generic(dtype):
    np.testing.assert_allclose(GOT.astype(dtype), WANT, rtol=1e-6)


class TestCases(unittest.TestCase):
    def test_places(self):
        self.assertAlmostEqual(got, want, places=6)

    def test_equal(self):
        self.assertEqual(0.1 + 0.2, 0.3)
"""
WRITTEN = {
    "test_default": ["np.testing.assert_allclose(GOT, WANT, rtol=3e-6)"],
    "test_shared_constant": ["np.testing.assert_allclose(GOT, WANT, 3e-6)"],
    "test_local": ["tolerance = 3e-6"],
    "test_helper_default": ["with_default(GOT, WANT, tol=3e-6)"],
    "test_helper_keywords": ["with_keywords(GOT, WANT, rtol=3e-6)"],
    "test_helper_constant": [
        "def with_constant(a, b, rtol=2e-7):",
        "np.testing.assert_allclose(a, b, rtol=rtol)",
        "with_constant(GOT, WANT, rtol=3e-6)",
    ],
    "test_approx": ["assert got == pytest.approx(want, rel=3e-6)"],
    "test_isclose": ["assert math.isclose(got, want, rel_tol=3e-6)"],
    "test_formula": ["assert np.abs(difference).max() < 3e-6"],
    "test_relative_formula": ["assert abs(got - want) <= 2.3e-6 * abs(want)"],
    "test_formula_in_helper": ["assert relative_error(GOT, WANT) < 3e-6"],
    "test_decimal": ["np.testing.assert_allclose(GOT, WANT, rtol=0, atol=3e-6)"],
    "test_exact": ["assert 0.1 + 0.2 == pytest.approx(0.3, rel=3e-16, abs=0)"],
    "test_twice": [
        "np.testing.assert_allclose(GOT, WANT, rtol=3e-6)",
        "np.testing.assert_allclose(-GOT, -WANT, rtol=3e-6, atol=0)",
    ],
    "test_generic[float32]": [
        "np.testing.assert_allclose(GOT.astype(dtype), WANT, "
        "rtol=3e-6 if dtype == np.float32 else 1e-6)"
    ],
    "TestCases::test_places": ["self.assertAlmostEqual(got, want, delta=3e-6)"],
    "TestCases::test_equal": ["self.assertAlmostEqual(0.1 + 0.2, 0.3, delta=9e-17)"],
}
# Those whose repair changes more than a number, so that the comparison must be recognised again.
JUDGED = (
    *("test_helper_constant", "test_relative_formula", "test_decimal"),
    *("test_exact", "test_twice", "test_generic[float32]"),
)
TORCH_TESTS = """
import torch
from torch._dynamo.utils import same
from torch.testing._internal.common_device_type import dtypes, instantiate_device_type_tests
from torch.testing._internal.common_utils import TestCase


def in_order(x):
    total = torch.zeros_like(x[0])
    for row in x:
        total = total + row
    return total


class TestSum(TestCase):
    @dtypes(torch.float32, torch.float64)
    def test_sum(self, device, dtype):
        x = torch.randn(2000, 64, device=device, dtype=dtype)
        self.assertEqual(in_order(x), x.double().sum(0).to(dtype))


instantiate_device_type_tests(TestSum, globals())


def test_generator():
    x = torch.rand(64, 32, generator=torch.Generator().manual_seed(3)).half()
    torch.testing.assert_close(in_order(x), x.float().sum(0).half())


def test_same():
    torch.manual_seed(0)
    x = torch.rand(2000, 8)
    assert same(x.sum(0), in_order(x), tol=1e-7)
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    with open_suite(tmp_path_factory.mktemp("idioms"), "test_a.py", {"test_a.py": TESTS}) as suite:
        yield suite


def repaired(suite, name):
    case, failing = suite.failing(name)
    cause = Cause("tolerance", failing, rounding=measure_rounding(case, failing))
    assert cause.rounding.explained, cause.rounding.sentence
    candidate = next(recipe(case, cause))
    assert suite.passes_with(case, candidate.files)
    return case, cause, candidate


@pytest.mark.parametrize("name", WRITTEN)
def test_only_the_bound_changes(suite, name):
    case, cause, candidate = repaired(suite, name)
    assert suite.added_lines(candidate.files) == WRITTEN[name]
    if name in JUDGED:
        passed, reason = judge_bound(case, cause, *suite.patch(candidate.files))
        assert passed, reason


def test_the_summary_gives_the_figures(suite):
    candidate = repaired(suite, "test_default")[2]
    assert candidate.title == "Allow for float32 rounding in test_default"
    assert candidate.summary == (
        "Raise the relative bound from 1e-7 to 3e-6: the worst error on its fixed inputs was "
        "1.5e-6, and rounding in float32 explains up to 1.1e-5."
    )


def test_another_cause_gets_no_looser_bound(suite):
    case, failing = suite.failing("test_default")
    assert list(candidates(case, Cause("regression", failing))) == []


@pytest.mark.thorough
def test_pytorch_idioms(tmp_path, monkeypatch):
    require_module("torch")
    monkeypatch.setattr(samples, "MOST_INPUTS", 4)
    only_here = 'if dtype == torch.float32 and self.device_type == "cpu" else None'
    written = {
        "TestSumCPU::test_sum_cpu_float32": rf"atol=\de-4 {only_here}, rtol=1.3e-6 {only_here}\)",
        "test_generator": r"half\(\), rtol=\de-3, atol=1e-5\)",
        "test_same": r"tol=\de-6\)",
    }
    with open_suite(tmp_path, "test_a.py", {"test_a.py": TORCH_TESTS}) as suite:
        for name, pattern in written.items():
            case, cause, candidate = repaired(suite, name)
            assert cause.rounding.inputs == 4
            assert re.search(pattern, " ".join(suite.added_lines(candidate.files)))
            assert judge_bound(case, cause, *suite.patch(candidate.files))[0]


@given(st.floats(1e-18, 1e3), st.floats(1.2, 4))
def test_a_round_bound_has_a_margin_and_keeps_under_the_ceiling(needed, slack):
    bound = round_bound(needed, needed * slack)
    assert needed * 1.05 <= bound <= needed * slack
    assert bound == float(f"{bound:.2g}")
