"""Each row leaks one kind of state. It is named by experiment, repaired, and the pair run again."""

from itertools import islice

import pytest

from tests.repairs import aimed_at, changed_lines, function, outcomes, pollution, shared_case
from triage.analysis.causes.table import candidates
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.jobs.arms import Arm

SHOP = """
    import functools
    import itertools
    import os

    CURRENCY = "EUR"
    PRICES = {"tea": 2}
    HOOKS = []
    TAGS = {"new"}
    _options = {"tax": 20}
    _couriers = {}
    _tickets = itertools.count(1)


    class Till:
        __slots__ = ("balance",)
        opened = False

        @staticmethod
        def greeting():
            return "hello"


    till = Till()
    till.balance = 0


    def set_option(name, value):
        _options[name] = value


    def get_option(name):
        return _options[name]


    def register(name, courier):
        _couriers[name] = courier


    def unregister(name):
        del _couriers[name]


    def stock(name):
        PRICES[name] = 1


    def ticket():
        return next(_tickets)


    def basket(item, items=[]):
        items.append(item)
        return items


    @functools.lru_cache
    def region():
        return os.environ.get("REGION", "eu")
"""
IMPORTS = """\
import decimal
import logging
import os
import sys
import time
import unittest
from unittest import mock

import pytest

import shop
"""
# The polluter, what the next test asserts, the leak's description, and the patch.
PYTEST = {
    "variable": (
        'os.environ["BLOCK"] = "32"  # small\nshop.HOOKS.append(1)',
        '"BLOCK" not in os.environ',
        "the variable BLOCK (unset, then '32')",
        ['+monkeypatch.setenv("BLOCK", "32")  # small'],
    ),
    "folder": (
        'os.chdir("shop")',
        'os.path.isdir("shop")',
        "the working folder",
        ['+monkeypatch.chdir("shop")'],
    ),
    "rebound": (
        '"""Prices in dollars."""\nshop.CURRENCY = "USD"',
        'shop.CURRENCY == "EUR"',
        "the attribute shop.CURRENCY ('EUR', then 'USD')",
        ['+monkeypatch.setattr(shop, "CURRENCY", "USD")'],
    ),
    "registry": (
        'shop.stock("jam")',
        'list(shop.PRICES) == ["tea"]',
        "the dictionary shop.PRICES ('jam' added)",
        ["+@mock.patch.dict(shop.PRICES)"],
    ),
    "library": (
        "time.time = lambda: 0.0",
        "time.time() > 0",
        "the attribute time.time (a builtin_function_or_method, then a function)",
        ['+monkeypatch.setattr(time, "time", lambda: 0.0)'],
    ),
    "inherited": (
        "shop.Till.__str__ = lambda self: 'x'",
        '"Till" in str(shop.till)',
        "the attribute shop.Till.__str__ (unset, then a function)",
        ["+monkeypatch.setattr(shop.Till, \"__str__\", lambda self: 'x')"],
    ),
    "fake_module": (
        'sys.modules["gpu"] = mock.Mock()',
        '"gpu" not in sys.modules',
        "the entry gpu of sys.modules (unset, then a Mock)",
        ['+monkeypatch.setitem(sys.modules, "gpu", mock.Mock())'],
    ),
    "cached": (
        'with mock.patch.dict(os.environ, REGION="us"):\n    shop.region()',
        'shop.region() == "eu"',
        "the cached results of shop.region",
        ["+yield", "+shop.region.cache_clear()"],
    ),
    "setter": (
        'shop.set_option("tax", 0)',
        'shop.get_option("tax") == 20',
        "the dictionary shop._options ('tax' changed)",
        [
            '+original_tax = shop.get_option("tax")',
            '+shop.set_option("tax", original_tax)',
        ],
    ),
    "counter": (
        "shop.ticket()",
        "shop.ticket() == 1",
        "the position of the counter shop._tickets",
        ['+monkeypatch.setattr(shop, "_tickets", itertools.count(1))'],
    ),
    "late_import": (
        "from shop import late\nlate.LIMIT += 1",
        '__import__("shop.late").late.LIMIT == 5',
        "the attribute shop.late.LIMIT (5, then 6)",
        ['+monkeypatch.setattr(late, "LIMIT", late.LIMIT)'],
    ),
    "file": (
        'open("receipt.txt", "w").close()',
        'not os.path.exists("receipt.txt")',
        "the file receipt.txt (added)",
        ['+open(str(tmp_path / "receipt.txt"), "w").close()'],
    ),
}
UNITTEST = {
    "variables": (
        'os.environ.update(A="1", B="2", C="3")',
        '"A" not in os.environ and "C" not in os.environ',
        "the variable A (unset, then '1'); the variable C (unset, then '3')",
        ["+@mock.patch.dict(os.environ)"],
    ),
    "singleton": (
        "for coin in (1, 2):\n    shop.till.balance += coin",
        "shop.till.balance == 0",
        "the attribute shop.till.balance (0, then 3)",
        ['+self.addCleanup(setattr, shop.till, "balance", shop.till.balance)'],
    ),
    "added": (
        "shop.Till.drawer = 1",
        'not hasattr(shop.Till, "drawer")',
        "the attribute shop.Till.drawer (unset, then 1)",
        ['+self.addCleanup(delattr, shop.Till, "drawer")'],
    ),
    "method": (
        'shop.Till.greeting = lambda: "bye"',
        'shop.till.greeting() == "hello"',
        "the attribute shop.Till.greeting (a staticmethod, then a function)",
        ['+self.addCleanup(setattr, shop.Till, "greeting", vars(shop.Till)["greeting"])'],
    ),
    "members": (
        "shop.TAGS.clear()",
        "shop.TAGS",
        "the set shop.TAGS ('new' removed)",
        ['+self.addCleanup(setattr, shop, "TAGS", set(shop.TAGS))'],
    ),
    "default": (
        'shop.basket("tea")',
        'shop.basket("jam") == ["jam"]',
        "the list shop.basket.__defaults__[0] ('tea' added), the default of items",
        ["+shop.basket.__defaults__[0][:] = self.original_defaults"],
    ),
    "registered": (
        'shop.register("bike", print)',
        "not shop._couriers",
        "the dictionary shop._couriers ('bike' added)",
        ['+self.addCleanup(shop.unregister, "bike")'],
    ),
    "patcher": (
        'fake = mock.patch("shop.ticket", return_value=7).start()\nassert fake() == 7',
        "not isinstance(shop.ticket, mock.Mock)",
        "a patch of shop.ticket that was started and never stopped",
        [
            '+patcher = mock.patch("shop.ticket", return_value=7)',
            "+fake = patcher.start()",
            "+self.addCleanup(patcher.stop)",
        ],
    ),
    "logger": (
        'logging.getLogger("shop").setLevel(logging.CRITICAL)',
        'logging.getLogger("shop").isEnabledFor(logging.ERROR)',
        "the level of the logger shop (NOTSET, then CRITICAL)",
        ["+self.addCleanup(logger.setLevel, logger.level)"],
    ),
    "precision": (
        "decimal.getcontext().prec = 2",
        'str(decimal.Decimal(1) / 8) == "0.125"',
        "the decimal context",
        ["+self.addCleanup(decimal.setcontext, decimal.getcontext().copy())"],
    ),
}
SET_UPS = """

class Opening(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        shop.Till.opened = True

    def test_it(self):
        self.assertTrue(shop.Till.opened)


class TestOpening:
    def setup_method(self):
        shop.Till.opened = True

    def test_it(self):
        assert shop.Till.opened


@pytest.fixture
def opened():
    shop.Till.opened = True


@pytest.mark.parametrize("times", [1, 2])
def test_opening(opened, times):
    assert shop.Till.opened


class Waiting(unittest.IsolatedAsyncioTestCase):
    async def test_it(self):
        shop.Till.opened = True


def test_closed():
    assert not shop.Till.opened


def test_only_once():
    shop.HOOKS.append(print)
    assert len(shop.HOOKS) == 1


def test_stocks():
    assert shop.stock("jam") is None


def test_needs_stock():
    assert shop.PRICES["jam"] == 1
"""


def rows_as_tests(rows, parameters, depth):
    return "".join(
        "\n"
        + function(f"test_leaks_{name}", leaking, parameters, depth)
        + "\n"
        + function(f"test_minds_{name}", f"assert {minding}", parameters, depth)
        for name, (leaking, minding, *_) in rows.items()
    )


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    tests = IMPORTS + rows_as_tests(PYTEST, "", 0) + SET_UPS
    tests += "\n\nclass Suite(unittest.TestCase):" + rows_as_tests(UNITTEST, "self", 1)
    files = {"shop/__init__.py": SHOP, "shop/late.py": "LIMIT = 5\n", "test_shop.py": tests}
    with shared_case(tmp_path_factory, files) as case:
        yield case


def first_repair(case, cause):
    candidate = next(candidates(case, cause))
    assert outcomes(case, cause, candidate) == {"passed"}
    return changed_lines(case, candidate)


@pytest.mark.parametrize("name", [*PYTEST, *UNITTEST])
def test_a_leak_is_named_and_restored(shop, name):
    prefix = "test_shop.py::" + ("Suite::" if name in UNITTEST else "")
    *_, description, patch = (PYTEST | UNITTEST)[name]
    case = aimed_at(shop, f"{prefix}test_minds_{name}")
    cause = pollution(case, f"{prefix}test_leaks_{name}")
    assert cause.leaks.confirmed
    assert "; ".join(leak.description for leak in cause.leaks.items) == description
    assert set(patch) <= set(first_repair(case, cause))


@pytest.mark.parametrize(
    ("polluter", "line"),
    [
        ("Opening::test_it", "+cls.addClassCleanup(patcher.stop)"),
        ("TestOpening::test_it", "+def teardown_method(self):"),
        ("test_opening[2]", "+def opened(monkeypatch):"),
        ("Waiting::test_it", '+self.addCleanup(setattr, shop.Till, "opened", shop.Till.opened)'),
    ],
)
def test_a_leak_is_restored_where_it_was_made(shop, polluter, line):
    case = aimed_at(shop, "test_shop.py::test_closed")
    assert line in first_repair(case, pollution(case, f"test_shop.py::{polluter}"))


def test_several_alternatives_mend_a_test_that_fails_its_own_second_run(shop):
    case = aimed_at(shop, "test_shop.py::test_only_once")
    cause = pollution(case, case.test)
    offered = list(islice(candidates(case, cause), 3))
    assert [outcomes(case, cause, candidate) for candidate in offered] == [{"passed"}] * 3


def test_the_set_up_of_an_earlier_test_is_repeated(shop):
    case = aimed_at(shop, "test_shop.py::test_needs_stock")
    (failing,) = case.compare(Arm("alone", case.plain))
    cause = Cause("order-dependence", failing, prerequisites=("test_shop.py::test_stocks",))
    assert first_repair(case, cause) == ['+shop.stock("jam")']
    unrelated = Cause("order-dependence", failing, prerequisites=("test_shop.py::test_closed",))
    assert list(candidates(case, unrelated)) == []
