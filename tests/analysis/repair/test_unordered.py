"""A folder's listing stands for any order that varies: its runs need no new interpreter."""

import pytest

from tests.repairs import aimed_at, changed_lines, outcomes, shared_case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.jobs.arms import Arm
from triage.analysis.repair import unordered

TESTS = '''
    import os
    import unittest


    def names():
        """In no particular order."""
        return os.listdir("data")


    def index():
        """The names, in alphabetical order."""
        return os.listdir("data")


    def test_twice():
        assert names() == ["a", "b"]
        expected = [{"name": "a"}, {"name": "b"}]
        assert [{"name": name} for name in names()] == expected


    def test_joined():
        assert ", ".join(names()) == "a, b"


    def test_grouped():
        assert {"data": names()} == {"data": ["a", "b"]}


    def test_promised():
        assert index() == ["a", "b"]


    def test_first():
        assert names()[0] == "a"


    class Suite(unittest.TestCase):
        def test_list(self):
            self.assertListEqual(names(), ["a", "b"], "the files")

        def test_letters(self):
            self.assertEqual("".join(names()), "ab")
'''


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    files = {"test_names.py": TESTS, "data/a": "", "data/b": ""}
    with shared_case(tmp_path_factory, files) as case:
        yield case


def offered(listing, test):
    case = aimed_at(listing, f"test_names.py::{test}")
    (failing,) = case.compare(Arm("over listings", case.plain, runs=2, vary=("listing",)))
    assert (failing.passed, failing.failed) == (1, 1)
    cause = Cause("hash-order", failing)
    return case, cause, next(unordered.recipe(case, cause), None)


@pytest.mark.parametrize(
    ("test", "added"),
    [
        ("Suite::test_list", ['self.assertCountEqual(names(), ["a", "b"], "the files")']),
        (
            "test_joined",
            ['assert sorted(", ".join(names()).split(", ")) == sorted("a, b".split(", "))'],
        ),
        (
            "test_twice",
            [
                'assert sorted(names()) == ["a", "b"]',
                'assert sorted([{"name": name} for name in names()], key=repr)'
                " == sorted(expected, key=repr)",
            ],
        ),
        (
            "test_grouped",
            [
                'assert {key: sorted(each) for key, each in {"data": names()}.items()}'
                ' == {"data": ["a", "b"]}'
            ],
        ),
    ],
)
def test_order_is_ignored(listing, test, added):
    case, cause, candidate = offered(listing, test)
    assert [line[1:] for line in changed_lines(case, candidate) if line[0] == "+"] == added
    assert outcomes(case, cause, candidate) == {"passed"}


@pytest.mark.parametrize("test", ["test_promised", "test_first", "Suite::test_letters"])
def test_nothing_is_offered_where_the_order_may_be_the_point(listing, test):
    assert offered(listing, test)[2] is None
