"""Telling rounding from a bug, and judging a looser bound, on real runs."""

import pytest

from tests.shared_suites import open_suite
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.numerics import samples
from triage.analysis.diagnosis.numerics.bounds import judge_bound
from triage.analysis.diagnosis.numerics.rounding import measure_rounding

KERNELS = """
import numpy as np

def totals(x):
    return x.cumsum(axis=1)[:, -1]

def short_totals(x):
    return x[:, 1:].sum(axis=1)

def scaled_totals(x):
    return x.sum(axis=1) * x.dtype.type(1 + 3 * np.finfo(x.dtype).eps + 2e-6)

def halves(x):
    return (x / 3).astype(np.float64)
"""
TESTS = """
import time
import numpy as np
import pytest
from numpy.testing import assert_allclose
from kernels import *

def rows(dtype=np.float32, width=1500):
    return np.random.RandomState(5).rand(12, width).astype(dtype)

def exact(x):
    return x.astype(float).sum(axis=1)

def test_reordered():
    x = rows()
    assert_allclose(totals(x), exact(x), rtol=3e-7)
    assert_allclose(totals(x[:, :2]), exact(x[:, :2]), rtol=2e-7)

def test_dropped():
    x = rows()
    assert_allclose(short_totals(x), exact(x), rtol=1e-5)

def test_scaled():
    x = rows()
    assert_allclose(scaled_totals(x), exact(x), rtol=1e-6)

def test_scaled_in_half():
    x = rows(np.float16, 400)
    assert_allclose(scaled_totals(x), exact(x).astype(np.float16), rtol=1e-3)

def test_sampled():
    share = (np.random.default_rng(1).random(100) < 0.5).mean()
    assert abs(share - 0.5) < 1e-3

def test_nan():
    assert_allclose(np.array([1.0, np.nan]), [1.0, 2.0])

def test_fixed():
    assert sum([0.1] * 10) == 1.0

def test_written_for_one_seed():
    total = np.random.default_rng(0).random(2000, dtype=np.float32).cumsum()[-1]
    assert float(total) == pytest.approx(1024.8743387, rel=1e-9)

def test_more_is_wrong():
    assert sum([0.1] * 10) == pytest.approx(1.0, rel=1e-17, abs=0)
    assert len(rows()) == 13

def test_narrowed():
    assert_allclose(halves(np.arange(1.0, 30)), np.arange(1.0, 30) / 3, rtol=1e-12)

def test_count():
    assert len(rows()) == 13

def test_slow():
    start = time.time()
    assert time.time() - start < -0.5
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    first = {"kernels.py": KERNELS, "test_sums.py": TESTS}
    narrowed = {"kernels.py": KERNELS.replace("astype(np.float64)", "astype(np.float32)")}
    with (
        pytest.MonkeyPatch.context() as patch,
        open_suite(tmp_path_factory.mktemp("sums"), "test_sums.py", first, narrowed) as suite,
    ):
        patch.setattr(samples, "MOST_INPUTS", 4)
        yield suite


def rounding(suite, name):
    return measure_rounding(*suite.failing(name))


def test_a_reordered_sum_is_rounding_on_inputs_of_other_seeds(suite):
    found = rounding(suite, "test_reordered")
    assert (found.explained, found.dtype, found.bound) == (True, "float32", "relative")
    assert (found.inputs, len(found.runs), found.old_bound) == (4, 4, 3e-7)
    assert 3e-7 < found.worst_error < 3e-6 < found.limit < 1e-5
    assert found.sentence.startswith("Over 4 inputs the worst relative error was ")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("test_dropped", "explains no more than"),
        ("test_scaled", "lie above the expected values"),
        ("test_scaled_in_half", "rounding in float16 leans neither way"),
        ("test_sampled", "Rounding in float64 explains no more than"),
        ("test_nan", "was unbounded"),
        ("test_more_is_wrong", "fails further on"),
        ("test_narrowed", "it was float64"),
    ],
)
def test_what_is_not_rounding(suite, name, reason):
    found = rounding(suite, name)
    assert not found.explained
    assert reason in found.sentence


@pytest.mark.parametrize("name", ["test_fixed", "test_written_for_one_seed"])
def test_inputs_that_cannot_vary_are_called_so(suite, name):
    found = rounding(suite, name)
    assert (found.explained, found.inputs) == (True, 1)
    assert "cannot be varied" in found.sentence


@pytest.mark.parametrize("name", ["test_count", "test_slow"])
def test_other_failures_cost_no_run(suite, name):
    case, failing = suite.failing(name)
    runs = len(case.job_client.trials)
    assert measure_rounding(case, failing) is None
    assert len(case.job_client.trials) == runs


CHECK = "assert_allclose(totals(x), exact(x), rtol=3e-7)"


@pytest.mark.parametrize(
    ("old", "new", "passed", "reason"),
    [
        ("rtol=3e-7", "rtol=3e-6", True, "within 4 times"),
        ("rtol=3e-7", "rtol=3e-7 * 30", False, "more than 4 times"),
        ("rtol=3e-7", "rtol=3e-6, atol=0.5", False, "allows 0.5"),
        (CHECK, "assert totals(x) == pytest.approx(exact(x), rel=1e-3)", False, "allows 1e-3"),
        (CHECK, "assert abs(totals(x) - exact(x)).max() < 1", False, "allows 1,"),
        (CHECK, "assert_allclose(np.half(totals(x)), np.half(exact(x)))", False, "in float16"),
        (CHECK, "assert_allclose(totals(x.astype(float)), exact(x))", True, "No bound"),
        ("rtol=2e-7", "rtol=3e-7", False, "never failed"),
        ("rtol=3e-7", "rtol=3e-6 if x.size else 0.1", None, "nothing was measured"),
        (CHECK, "totals(x)", None, "not seen again"),
    ],
)
def test_a_bound_is_judged_as_it_is_in_effect(suite, old, new, passed, reason):
    case, failing = suite.failing("test_reordered")
    verdict = judge_bound(case, Cause("tolerance", failing), *suite.edited(old, new))
    assert verdict[0] is passed
    assert reason in verdict[1]


def test_no_bound_may_cover_a_bug(suite):
    case, failing = suite.failing("test_scaled")
    patch = suite.edited("rtol=1e-6", "rtol=4e-6")
    passed, reason = judge_bound(case, Cause("regression", failing), *patch)
    assert passed is False
    assert "leans neither way" in reason
