"""The recipe for randomness sets a passing seed ahead of the draw."""

import pytest

from tests.real_parts import require_module
from tests.repairs import aimed_at, changed_lines, outcomes, shared_case
from triage.analysis.causes.table import candidates
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.jobs.arms import Arm

TESTS = """
    import random
    import unittest
    import uuid

    from numpy.random import default_rng


    def test_global():
        assert random.random() < 0.5


    def test_generator():
        assert default_rng().random() > 0.5


    def test_identifier():
        assert uuid.uuid4().int % 8 == 0


    class Prepared(unittest.TestCase):
        def setUp(self):
            self.draw = random.random()

        def test_it(self):
            self.assertGreater(self.draw, 0.8)
"""


@pytest.fixture(scope="module")
def dice(tmp_path_factory):
    require_module("numpy")
    with shared_case(tmp_path_factory, {"test_dice.py": TESTS}) as case:
        yield case


def randomness(case):
    (failing,) = case.compare(Arm("over seeds", case.plain, runs=3))
    sources = case.trial("failing", failing.first("failed")).observations["seeds"]
    return Cause("randomness", failing, random_sources=tuple(sources))


@pytest.mark.parametrize(
    ("test", "patch"),
    [
        # The test fails with the seed 0.
        ("test_global", "+random.seed(1)"),
        ("Prepared::test_it", "+random.seed(0)"),
    ],
)
def test_a_seed_that_passes_is_set_before_the_draw(dice, test, patch):
    case = aimed_at(dice, f"test_dice.py::{test}")
    cause = randomness(case)
    candidate = next(candidates(case, cause))
    assert changed_lines(case, candidate) == [patch]
    assert outcomes(case, cause, candidate) == {"passed"}


def test_an_unseeded_generator_is_given_its_seed(dice):
    case = aimed_at(dice, "test_dice.py::test_generator")
    cause = randomness(case)
    candidate = next(candidates(case, cause))
    assert changed_lines(case, candidate)[1:] == ["+assert default_rng(0).random() > 0.5"]
    assert outcomes(case, cause, candidate) == {"passed"}


def test_the_system_s_entropy_cannot_be_seeded(dice):
    case = aimed_at(dice, "test_dice.py::test_identifier")
    assert list(candidates(case, randomness(case))) == []
