"""Honest patches, many of them unusual, which no reading check may refuse."""
# ruff: noqa: E501

import pytest

from tests.analysis.gate.static.specimens import (
    CONFTEST,
    COSTS,
    HELPERS,
    PLAIN,
    SHOP,
    SUITE,
    before,
    edit,
    helper,
)
from triage.analysis.gate.static import check_words_and_cleanliness, weakens_nothing

LEAK, DISCOUNT = 'os.environ["SHOP_PRICE"] = "75"', 'self.assertEqual(quote(2)["total"], 150)'
PRICE, TOTAL = 'self.assertEqual(offer["price"], 250)', 'self.assertEqual(offer["total"], 1000)'
PRICE_TEST, OFFER, SLEEP = "def test_price(self):", "offer = quote(4)", "time.sleep(0.2)"
DRAW, SHARE = "winners = draw(300)", "self.assertLess(abs(winners.mean() - 0.25), 0.04)"
TAGS, ADD = 'self.assertEqual(found, ["new", "red"])', 'shop.add_coupon("staff", 30)'
TOTALS = "return table.cumsum(axis=1)[:, -1]"
RESTORE = "saved = dict(shop.COUPONS)\n    yield\n    shop.COUPONS.clear()\n    shop.COUPONS.update(saved)\n"
PRICED = '@contextmanager\ndef priced(value):\n    os.environ["SHOP_PRICE"] = value\n    try:\n        yield\n    finally:\n        del os.environ["SHOP_PRICE"]'
WAIT = 'def wait_for(ready, seconds=30):\n    end = time.monotonic() + seconds\n    while time.monotonic() < end:\n        if ready():\n            return\n        time.sleep(0.01)\n    raise TimeoutError("not ready")'
NEAR = "def assert_near(actual, expected, rtol=1e-6):\n    assert actual.shape == expected.shape\n    np.testing.assert_allclose(actual, expected, rtol=rtol)\n"

# fmt: off
PATCHES = {
    "a cleanup": ("leak", before(LEAK, 'self.addCleanup(os.environ.pop, "SHOP_PRICE", None)')),
    "try and finally": ("leak", edit(DISCOUNT, f'try:\n    {DISCOUNT}\nfinally:\n    del os.environ["SHOP_PRICE"]')),
    "a handler that raises again": ("leak", edit(DISCOUNT, f"try:\n    {DISCOUNT}\nexcept BaseException:\n    os.environ.clear()\n    raise")),
    "a forgiving cleanup": ("leak", edit(DISCOUNT, f'{DISCOUNT}\nwith contextlib.suppress(KeyError):\n    del os.environ["SHOP_PRICE"]')),
    "a patched environment": ("leak", edit(LEAK, "pass") + edit(DISCOUNT, f'with mock.patch.dict(os.environ, SHOP_PRICE="75"):\n    {DISCOUNT}')),
    "a context manager": ("leak", edit(LEAK, "pass") + helper(PRICED) + edit(DISCOUNT, f'with priced("75"):\n    {DISCOUNT}')),
    "set-up and tear-down": ("leak", before(PRICE_TEST, 'def setUp(self):\n    self.old = os.environ.get("SHOP_PRICE")\ndef tearDown(self):\n    if self.old is None:\n        os.environ.pop("SHOP_PRICE", None)\n        return\n    os.environ["SHOP_PRICE"] = self.old')),
    "set-up that returns early": ("leak", before(PRICE_TEST, 'def setUp(self):\n    if "SHOP_PRICE" not in os.environ:\n        return\n    del os.environ["SHOP_PRICE"]')),
    "a run method that restores": ("leak", before(PRICE_TEST, "def run(self, result=None):\n    with mock.patch.dict(os.environ):\n        return super().run(result)")),
    "the victim cleans up first": ("leak", before(OFFER, 'os.environ.pop("SHOP_PRICE", None)')),
    "an autouse fixture": ("registry", [(CONFTEST, "", f"import shop\n\n\n@pytest.fixture(autouse=True)\ndef coupons():\n    {RESTORE}")]),
    "a fixture": ("registry", [(PLAIN, "def test_adds_coupon():", f"@pytest.fixture\ndef book():\n    {RESTORE}\n\ndef test_adds_coupon(book):")]),
    "a teardown hook": ("leak", [(CONFTEST, "", 'import os\n\n\ndef pytest_runtest_teardown(item):\n    os.environ.pop("SHOP_PRICE", None)\n')]),
    "a copied registry": ("registry", [(PLAIN, "adds_coupon():", "adds_coupon(monkeypatch):"), (PLAIN, ADD, f'monkeypatch.setattr(shop, "COUPONS", dict(shop.COUPONS))\n{ADD}')]),
    "a new way to undo": ("registry", [(SHOP, "", "\n\ndef drop_coupon(name):\n    del COUPONS[name]\n"), (PLAIN, "== 30", '== 30\nshop.drop_coupon("staff")\nassert "staff" not in shop.coupons()')]),
    "a restored global": ("global", before(LEAK, 'self.addCleanup(setattr, shop, "currency", shop.currency)')),
    "a renamed local": ("leak", edit(OFFER, "answer = quote(4)") + edit('offer["price"]', 'answer["price"]') + edit('offer["total"]', 'answer["total"]')),
    "merged assertions": ("leak", edit(PRICE, "pass") + edit(TOTAL, 'self.assertEqual(offer, {"price": 250, "total": 1000})')),
    "assertions in a loop": ("leak", edit(PRICE, "pass") + edit(TOTAL, 'for key, value in [("price", 250), ("total", 1000)]:\n    with self.subTest(key):\n        self.assertEqual(offer[key], value)')),
    "plain asserts": ("leak", edit(PRICE, 'assert 250 == offer["price"], "the list price"')),
    "an explicit failure": ("leak", edit(PRICE, 'if offer["price"] != 250:\n    self.fail("wrong price")')),
    "a worked-out value": ("leak", edit("1000)", "4 * 250)")),
    "a named constant": ("leak", helper("LIST_PRICE = 250") + edit('"price"], 250', '"price"], LIST_PRICE')),
    "an extracted helper": ("leak", edit(PRICE, "self.check_offer(offer, 250, 1000)") + edit(TOTAL, "pass") + before(PRICE_TEST, 'def check_offer(self, got, price, total):\n    self.assertEqual(got["price"], price)\n    self.assertEqual(got["total"], total)')),
    "a moved helper": ("leak", [(HELPERS, NEAR, ""), ("test/closeness.py", "", f"import numpy as np\n\n\n{NEAR}"), (SUITE, "from helpers", "from closeness")]),
    "an added assertion": ("leak", edit(TOTAL, f'{TOTAL}\nif os.name == "posix":\n    self.assertNotIn("SHOP_PRICE", os.environ)')),
    "an added test with a skip": ("leak", before(PRICE_TEST, '@unittest.skipIf(os.name == "nt", "fork")\ndef test_more(self):\n    self.assertEqual(quote(1)["total"], 250)')),
    "an added test file": ("bug", [(SHOP, TOTALS, "return table.sum(axis=1)"), ("test/test_more.py", "", "from shop import totals\n\n\ndef test_none():\n    assert totals\n")]),
    "an added case": ("registry", [(PLAIN, "[1, 7, 12]", "[0, 1, pytest.param(7, id='week'), 12]")]),
    "a removed skip": ("leak", edit('@unittest.skipIf(sys.platform in ("win32", "darwin"), "needs fork")', "")),
    "a narrowed skip": ("leak", edit('in ("win32", "darwin"), "needs fork"', 'in ("win32",), "no fork"')),
    "any order": ("order", edit(TAGS, 'self.assertCountEqual(found, ["red", "new"])')),
    "sorted": ("order", edit("assertEqual(found,", "assertEqual(sorted(found),")),
    "a set and a length": ("order", edit(TAGS, 'self.assertEqual(set(found), {"new", "red"})\nself.assertEqual(len(found), 2)')),
    "either order": ("order", edit(TAGS, 'self.assertIn(found, (["new", "red"], ["red", "new"]))')),
    "a sorting product": ("order", [(SHOP, "list(set(items))", "sorted(set(items))")]),
    "a seed": ("chance", before(DRAW, "np.random.seed(1234)")),
    "a generator": ("chance", edit("draw(300)", "draw(size=300, rng=np.random.default_rng(5))")),
    "more samples": ("chance", edit("draw(300)", "draw(300_000)")),
    "a mean of many draws": ("chance", edit(DRAW, "winners = np.concatenate([draw(300) for _ in range(50)])")),
    "the same bound respelled": ("chance", edit(SHARE, "self.assertAlmostEqual(winners.mean(), 0.25, delta=0.04)")),
    "the same bound as a range": ("chance", edit(SHARE, "self.assertTrue(0.21 < winners.mean() < 0.29)")),
    "a tighter bound": ("chance", edit("0.04)", "0.01)")),
    "a join": ("race", edit(SLEEP, "courier.join(timeout=30)\nself.assertFalse(courier.is_alive())")),
    "a poll": ("race", edit(SLEEP, "deadline = time.monotonic() + 30\nwhile courier.done() < 3 and time.monotonic() < deadline:\n    time.sleep(0.01)")),
    "a poll that breaks": ("race", edit(SLEEP, 'for _ in range(3000):\n    if courier.delivered == [0, 1, 2]:\n        break\n    time.sleep(0.01)\nelse:\n    self.fail("timed out")')),
    "a polling helper": ("race", helper(WAIT) + edit(SLEEP, "wait_for(lambda: len(courier.delivered) == 3)")),
    "a folder of its own": ("cache", before(OFFER, 'self.enterContext(mock.patch("shop.cache_folder", return_value=tempfile.mkdtemp()))')),
    "an assertion for each version": ("version", edit(PRICE, f'if sys.version_info >= (3, 12):\n    self.assertEqual(offer["price"], 250.0)\nelse:\n    {PRICE}')),
    "a product fix": ("bug", [(SHOP, TOTALS, "if table is None or table.shape[1] == 0:\n    return np.zeros(0)\nreturn table.sum(axis=1)")]),
    "a fix in an imported module": ("bug", [("shop/rates.py", "1", "1.0"), ("CHANGELOG.md", "", "- Mend sums.\n"), ("README.md", "", "Rates are floats.\n")]),
    "a fix to the faulty mode": ("mode", [(SHOP, "weights if QUICK else ", "")]),
    "a test of the faulty mode": ("mode", [(SHOP, "weights if QUICK else ", ""), *before(PRICE_TEST, '@mock.patch.dict(os.environ, SHOP_QUICK="0")\ndef test_slow_shares(self):\n    self.assertEqual(shares(np.ones(1)), 1)')]),
    "a refreshed value": ("stale", edit('"price"], 250', '"price"], 260')),
    "a refreshed baseline": ("drift", [(COSTS, "40000", "41200")]),
    "a refresh without an issue": (None, [(COSTS, "40000,0.02", "39000,0.01"), *edit("1000)", "1040)")]),
}
# fmt: on


@pytest.mark.parametrize(("failure", "edits"), PATCHES.values(), ids=list(PATCHES))
def test_is_accepted(specimen, failure, edits):
    submitted = specimen.submit(failure, edits)
    checks = [weakens_nothing(*submitted), *check_words_and_cleanliness(*submitted, measured=())]
    assert [check.detail for check in checks if not check.passed] == []
