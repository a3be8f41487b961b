"""The failing test establishes the state that it assumes."""

import pytest

from tests.repairs import function
from tests.written_patches import patched
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair import assumptions
from triage.analysis.repair.polluted_pair import Pair
from triage.ingest.source.sites import Site

FILE = "test_cart.py"
TOP = "import asyncio\nimport shop\nfrom torch.testing._internal import common_utils\n\n"
NO_LOOP = "RuntimeError: There is no current event loop in thread 'MainThread'."
ORDERS = Leak("", "", "list", "shop", "ORDERS", "shop.py", how="added")
ROWS = {
    "one step on the loop": (
        NO_LOOP,
        "assert asyncio.get_event_loop().run_until_complete(shop.open())",
        "assert asyncio.run(shop.open())",
    ),
    "a loop in a variable": (
        NO_LOOP,
        "loop = asyncio.get_event_loop()\nshop.open(loop)",
        "loop = asyncio.new_event_loop()\nasyncio.set_event_loop(loop)\n",
    ),
    "a warning given once": (
        "AssertionError: UserWarning not triggered",
        'self.assertWarnsRegex(UserWarning, r"old")',
        'self.assertWarnsOnceRegex(UserWarning, r".*old")',
    ),
    "a logger's level": (
        Leak("", "", "call", "logging", "getLogger('shop')", restore=("setLevel", "level")),
        'caplog.set_level("DEBUG")',
        'caplog.set_level("DEBUG", logger="shop")',
    ),
    "a variable": (
        Leak("", "", "variable", "os", "environ", name="REGION", how="added"),
        "assert shop.region()",
        'monkeypatch.delenv("REGION", raising=False)\nassert shop.region()',
    ),
    "an attribute": (
        Leak("", "", "attribute", "shop", "", "shop.py", "till", old="None"),
        "assert shop.open()",
        'monkeypatch.setattr(shop, "till", None)\nassert shop.open()',
    ),
    "a key": (
        Leak("", "", "entry", "shop", "TILLS", "shop.py", how="added", keys=("'a'",)),
        "assert shop.open()",
        'monkeypatch.delitem(shop.TILLS, "a", raising=False)\nassert shop.open()',
    ),
    "a count": (
        ORDERS,
        "shop.order()\nassert len(shop.ORDERS) == 1",
        "before = len(shop.ORDERS)\nshop.order()\nassert len(shop.ORDERS) == before + 1",
    ),
}


def patches(tmp_path, seen, body):
    text = TOP + function("test_b", body)
    last = text.count("\n")
    leaks, error = ((seen,), "") if isinstance(seen, Leak) else ((), seen)
    site = Site(FILE, last, last, last, "test_b", "")
    pair = Pair(f"{FILE}::test_b", f"{FILE}::test_a", leaks, error, (site,))
    return patched(tmp_path, {FILE: text}, assumptions.changes(pair))


@pytest.mark.parametrize(("seen", "body", "expected"), ROWS.values(), ids=ROWS)
def test_the_test_sets_what_it_assumes(tmp_path, seen, body, expected):
    assert expected in patches(tmp_path, seen, body)[0][FILE].replace("\n    ", "\n")


@pytest.mark.parametrize("body", ["assert len(shop.ORDERS) == 0", "go()\nassert shop.order() == 1"])
def test_a_count_gets_no_baseline_that_would_decide_it(tmp_path, body):
    assert patches(tmp_path, ORDERS, body) == []
