"""One small project whose tests fail for various reasons, and a way to patch it on paper."""

import sys
import textwrap
from dataclasses import replace

from triage.analysis.causes.table import policy_for
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.checks import Submission
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.spec import JobConfig
from triage.analysis.jobs.trials import Conditions, Record, RecordedError
from triage.base.profile import Profile
from triage.base.settings import Configuration
from triage.ingest.logs.model import Frame

SHOP, SUITE, PLAIN = "shop/__init__.py", "test/test_shop.py", "test/test_plain.py"
COSTS, HELPERS, CONFTEST = "bench/expected.csv", "test/helpers.py", "test/conftest.py"

FILES = {
    SHOP: """
        import os
        import threading

        import numpy as np

        from shop.rates import RATE

        QUICK = os.environ.get("SHOP_QUICK") == "1"
        COUPONS = {"spring": 5}
        currency = "EUR"


        def quote(count):
            price = int(os.environ.get("SHOP_PRICE", "250"))
            return {"price": price, "total": price * count * RATE}


        def add_coupon(name, percent):
            COUPONS[name] = percent


        def coupons():
            return sorted(COUPONS)


        def tags(items):
            return list(set(items))


        def totals(table):
            return table.cumsum(axis=1)[:, -1]


        def shares(weights):
            weights = weights if QUICK else weights / weights.max()
            return weights**2 / (weights**2).sum()


        def draw(size, rng=np.random):
            return rng.random(size) < 0.25


        def cache_folder():
            return "/var/tmp/shop"


        def cost(name):
            return 41200


        class Courier(threading.Thread):
            def __init__(self, parcels):
                super().__init__()
                self.parcels, self.delivered = parcels, []

            def run(self):
                self.delivered += range(self.parcels)

            def done(self):
                return len(self.delivered)
    """,
    "shop/rates.py": "RATE = 1\n",
    "tools/release.py": "VERSION = 3\n",
    "README.md": "# Shop\n",
    "pytest.ini": "[pytest]\naddopts = -ra\n",
    COSTS: "browse,instructions,900,0.02\ncheckout,instructions,40000,0.02\n",
    "test/data/orders.json": '{"orders": 17,\n "tolerance": 0.01}\n',
    "test/slow_skips.txt": "test_elsewhere\n",
    CONFTEST: "import pytest\n",
    HELPERS: """
        import numpy as np


        def assert_near(actual, expected, rtol=1e-6):
            assert actual.shape == expected.shape
            np.testing.assert_allclose(actual, expected, rtol=rtol)
    """,
    "test/test_devices.py": """
        import os
        import unittest

        ON_ROCM = "ROCM_PATH" in os.environ


        class TestDevices(unittest.TestCase):
            def test_wide(self):
                tolerance = 1e-3 if ON_ROCM else 1e-5
                self.assertAlmostEqual(0.1 + 0.2, 0.3, delta=tolerance)
    """,
    SUITE: """
        import os
        import sys
        import time
        import unittest
        from pathlib import Path
        from unittest import mock

        import numpy as np
        from helpers import assert_near

        import shop
        from shop import Courier, cost, draw, quote, shares, tags, totals

        SHAPE = (6, 515)


        class TestShop(unittest.TestCase):
            def check_cost(self, name):
                rows = Path("bench/expected.csv").read_text().splitlines()
                row = next(line.split(",") for line in rows if line.startswith(name))
                wanted, margin = int(row[2]), float(row[3])
                self.assertLessEqual(abs(cost(name) - wanted), wanted * margin)

            def test_a_discount(self):
                os.environ["SHOP_PRICE"] = "75"
                self.assertEqual(quote(2)["total"], 150)

            def test_price(self):
                offer = quote(4)
                self.assertEqual(offer["price"], 250)
                self.assertEqual(offer["total"], 1000)

            def test_currency(self):
                self.assertEqual(shop.currency, "EUR")

            def test_tags(self):
                found = tags(["red", "new", "red"])
                self.assertEqual(found, ["new", "red"])

            def test_totals(self):
                table = np.random.default_rng(11).random(SHAPE, dtype=np.float32)
                exact = table.astype(np.float64).sum(axis=1)
                np.testing.assert_allclose(totals(table), exact, rtol=2e-7)
                assert_near(totals(table[:1]), exact[:1])

            def test_shares(self):
                result = shares(np.array([1e200, 3e200]))
                self.assertTrue(np.isfinite(result).all())

            def test_draw(self):
                winners = draw(300)
                self.assertLess(abs(winners.mean() - 0.25), 0.04)

            def test_courier(self):
                courier = Courier(3)
                courier.start()
                time.sleep(0.2)
                self.assertEqual(courier.delivered, [0, 1, 2])

            def test_cost(self):
                self.check_cost("checkout")

            def test_refuses(self):
                with self.assertRaisesRegex(TypeError, "unsupported"):
                    quote(None)

            @unittest.skipIf(sys.platform in ("win32", "darwin"), "needs fork")
            def test_forks(self):
                self.assertGreater(cost("fork"), 0)
    """,
    PLAIN: """
        import pytest

        import shop


        def test_adds_coupon():
            shop.add_coupon("staff", 30)
            assert shop.COUPONS["staff"] == 30


        @pytest.mark.parametrize("count", [1, 7, 12])
        def test_scales(count):
            assert shop.quote(count)["total"] == 250 * count


        def test_coupons():
            assert shop.coupons() == ["spring"]
    """,
}

_COST = "actual result 41200 is 3.00% higher than expected 40000 ±2.00%"
_ERROR = "Max relative difference among violations: 6.1e-07"
# By nickname: the test, the cause, the start of the failing statement, and what else is known.
FAILURES = {
    "leak": ("test_price", "order-dependence", "", {"polluters": ("TestShop::test_a_discount",)}),
    "global": ("test_currency", "order-dependence", "", {}),
    "registry": ("test_coupons", "order-dependence", "", {"polluters": ("test_adds_coupon",)}),
    "order": ("test_tags", "hash-order", "", {}),
    "rounding": ("test_totals", "tolerance", "np.testing", {"message": _ERROR}),
    "bug": ("test_totals", "regression", "np.testing", {}),
    "mode": ("test_shares", "environment", "", {"variables": ("SHOP_QUICK",)}),
    "version": ("test_price", "environment", "", {}),
    "chance": ("test_draw", "randomness", "", {}),
    "race": ("test_courier", "timing", "", {}),
    "cache": ("test_price", "stale-cache", "", {}),
    "stale": ("test_price", "outdated-expectation", "", {}),
    "drift": ("test_cost", "outdated-expectation", "", {"message": _COST}),
}


class Specimen:
    def __init__(self, scratch, commit):
        self.scratch, self.commit = scratch, commit
        settings = Configuration()
        profile = Profile.extended_by(settings.profile)
        self.job_config = JobConfig(
            (), settings.limits, settings.repository(None), settings.sandbox, profile
        )

    def submit(self, failure, edits, words=(), **more):
        """Return the arguments of the static checks, with no job client: they need no run."""
        plain, cause = Conditions(self.commit, sys.executable), None
        if failure:
            plain, cause = self._failing(plain, *FAILURES[failure])
        case = Case(plain, None, self.job_config, self.scratch, None)
        cause = cause and replace(cause, **more)
        return case, cause, policy_for(cause), *patched_by(case, edits, words)

    def _failing(self, plain, name, kind, statement, known):
        path = PLAIN if name == "test_coupons" else SUITE
        test = f"{path}::{name}" if path == PLAIN else f"{path}::TestShop::{name}"
        plain = replace(plain, target=test, variables={"SHOP_QUICK": "1"})
        lines = textwrap.dedent(FILES[path]).lstrip("\n").splitlines()
        places = [n for n, line in enumerate(lines, 1) if statement and statement in line]
        frames = tuple(Frame(path, n) for n in places)
        error = RecordedError("AssertionError", known.get("message", ""), True, frames)
        failing = Tally(Arm("alone", plain), failure=Record(test, "failed", errors=(error,)))
        polluters = tuple(f"{path}::{other}" for other in known.get("polluters", ()))
        return plain, Cause(
            kind, failing, polluters=polluters, variables=known.get("variables", ())
        )


def patched_by(case, edits, words=()):
    """Edits are (path, old, new), with `new` indented as `old` is; an empty `old` appends."""
    files = {}
    for path, old, new in edits:
        source = files.get(path, case.main.read(path) or "")
        if not old:
            files[path] = source + new
            continue
        assert source.count(old) == 1, f"{path} holds {old!r} {source.count(old)} times"
        line = source[: source.index(old)].rpartition("\n")[2]
        indent = line[: len(line) - len(line.lstrip())]
        files[path] = source.replace(old, new.replace("\n", "\n" + indent))
    patched = case.scratch.with_files(case.main, files)
    return Submission(case.scratch.diff(case.main, patched), tuple(words)), patched


def edit(old, new):
    return [(SUITE, old, new)]


def before(old, new):
    return edit(old, f"{new}\n{old}")


def helper(source):
    return edit("SHAPE = (6, 515)", f"SHAPE = (6, 515)\n{source}")
