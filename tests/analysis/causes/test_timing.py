"""The timing experiments turn each kind of failure on and off, and the recipes repair it."""

from dataclasses import replace

import pytest

from tests.commands import run_in_clone
from tests.real_parts import require_module
from tests.repairs import aimed_at, changed_lines, shared_case
from triage.analysis.causes.table import DETECTORS, candidates
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.diagnose import diagnose
from triage.analysis.diagnosis.repro_command import reproducing_command
from triage.analysis.diagnosis.reproduction import reproduce
from triage.analysis.diagnosis.timing import clock, collection, deadlines, finishing, paces
from triage.analysis.facts.failures import failure_in_run
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.spec import ExpectedFailure
from triage.analysis.repair.timing.clock import recipe as clock_recipe
from triage.ingest.evidence.model import Evidence
from triage.reports.causes import explanation

SHOP = '''
    import asyncio
    import threading
    import time
    import weakref
    from concurrent.futures import ThreadPoolExecutor
    from dataclasses import dataclass, field
    from datetime import date, datetime
    from time import time as seconds

    LIVE = weakref.WeakSet()


    @dataclass
    class Order:
        placed: datetime = field(default_factory=datetime.now)


    class Basket:
        def __init__(self):
            self.itself = self
            LIVE.add(self)


    class Printer(threading.Thread):
        pages = 0

        def run(self):
            self.pages += 1


    def receipt():
        return f"receipt-{date.today()}"


    def days_until(day):
        return (day - date.today()).days


    async def deliver(done):
        await asyncio.sleep(0.001)
        done.append("parcel")


    def stamp():
        return int(seconds())


    def stamps():
        return int(time.time()), int(time.time())


    def opening(timestamp):
        return datetime.fromtimestamp(timestamp).strftime("%H:%M")


    def opening_in_utc(timestamp):
        return opening(timestamp)


    def notify(send, names):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(send, names))


    def notify_each(send, names):
        """Send to the names in the given order."""
        notify(send, names)


    async def load(names):
        async def one(name):
            return name

        tasks = [asyncio.create_task(one(name)) for name in names]
        return [await task for task in asyncio.as_completed(tasks)]


    def print_later(done):
        threading.Thread(target=done.append, args=["page"]).start()
'''
TESTS = """
    import asyncio
    import pickle
    import time
    import unittest
    import weakref
    from datetime import date, datetime, timedelta
    from unittest import mock

    import shop


    def test_plain():
        assert sorted([2, 1]) == [1, 2]


    def test_stamp():
        stamp = shop.stamp()
        assert stamp == int(time.time())


    def test_receipt():
        expected = f"receipt-{date.today()}"
        assert shop.receipt() == expected


    def test_span():
        start = datetime.now().replace(microsecond=0)
        end = datetime.now().replace(microsecond=0) + timedelta(hours=1)
        assert (end - start).seconds == 3600


    def test_product_reads_twice():
        first, second = shop.stamps()
        assert first == second == int(time.time())


    def test_days_left():
        yesterday = date.today() - timedelta(1)
        tomorrow = date.today() + timedelta(1)
        assert shop.days_until(tomorrow) == 1 and yesterday


    def test_offer_runs():
        assert f"{date.today():%Y-%m}" != "2028-06" and date.today()


    def test_delivered():
        async def scenario():
            done = []
            task = asyncio.create_task(shop.deliver(done))
            await asyncio.sleep(0.1)
            assert done == ["parcel"]

        asyncio.run(scenario())


    def test_later():
        assert shop.Order().placed < shop.Order().placed


    def test_next_year():
        today = date.today()
        assert today.replace(year=today.year + 1) > today


    def test_every_clock_agrees():
        placed = shop.Order().placed
        assert type(placed) is datetime and pickle.loads(pickle.dumps(placed)) == placed
        years = {placed.year, date.today().year, datetime.utcnow().year, time.gmtime().tm_year}
        years |= {int(time.strftime("%Y")), datetime.fromtimestamp(shop.stamp()).year}
        assert years == {2001}


    def test_counted():
        shop.Basket()
        before = len(shop.LIVE)
        basket = shop.Basket()
        assert basket and len(shop.LIVE) == before + 1


    def test_freed():
        reference = weakref.ref(shop.Basket())
        assert reference() is None


    def test_freed_without_a_cycle():
        reference = weakref.ref(shop.Basket())
        assert not reference()


    def test_notified():
        send = mock.Mock()
        shop.notify(send, "ab")
        send.assert_has_calls([mock.call("a"), mock.call("b")])


    def test_each_notified():
        sent = []
        shop.notify_each(sent.append, "ab")
        assert sent == ["a", "b"]


    def test_loaded():
        assert asyncio.run(shop.load("ab")) == ["a", "b"]


    def test_printed():
        printer = shop.Printer()
        printer.start()
        time.sleep(0.05)
        assert printer.pages == 1


    def test_printed_later():
        done = []
        shop.print_later(done)
        time.sleep(0.05)
        assert done == ["page"]


    def test_opening():
        assert shop.opening(0) == "00:00"


    def test_opening_anywhere():
        assert shop.opening_in_utc(0) == "00:00"


    class TestStock:
        def setup_method(self):
            shop.Basket()
            self.before = len(shop.LIVE)

        def test_counted(self):
            basket = shop.Basket()
            assert basket and len(shop.LIVE) == self.before + 1


    class Suite(unittest.TestCase):
        def test_opening(self):
            self.assertEqual(shop.opening(0), "00:00")

        def test_expiry(self):
            expires = shop.stamp() + 60
            self.assertEqual(expires, int(time.time()) + 60)
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with shared_case(tmp_path_factory, {"shop.py": SHOP, "test_shop.py": TESTS}) as case:
        yield lambda name: aimed_at(case, f"test_shop.py::{name}")


def expecting(case, record):
    """The case, once it is known that CI failed as this record did."""
    commit = case.plain.commit
    return replace(case, expected=failure_in_run(record, case.scratch, commit, commit).expected)


def shown_by(case, experiment, words):
    """The cause that the experiment's pair of these words shows, in one run a side."""
    pair = next(pair for pair in experiment(case, case.plain) if words in pair.failing.label)
    failing, control = case.compare(pair.failing.arm(case.plain), pair.control.arm(case.plain))
    assert (failing.failed, control.passed) == (1, 1), (failing, control)
    return Cause("timing", failing, control)


def added(case, cause):
    """The lines that the best patch adds, or None."""
    best = next(candidates(case, cause), None)
    return best and [line[1:] for line in changed_lines(case, best) if line[0] == "+"]


def test_a_plain_test_gets_no_timing_experiment(shop):
    case = shop("test_plain")
    assert paces.stresses(case, case.plain) == []
    assert not any(list(each.pairs(case, case.plain)) for each in (clock, finishing, deadlines))


def test_every_way_to_read_the_clock_follows_it(shop):
    case = shop("test_every_clock_agrees")
    then = case.plain.with_instrument("clock", at="2001-06-01T12:00:00", reading=1)
    record = case.trial("in 2001", then).record
    assert record.outcome == "passed" and 0 <= record.seconds < 60, record


@pytest.mark.parametrize(
    ("test", "experiment", "words", "lines"),
    [
        (
            "test_stamp",
            clock,
            "second changes",
            [
                "before = int(time.time())",
                "after = int(time.time())",
                "assert before <= stamp <= after",
            ],
        ),
        (
            "test_receipt",
            clock,
            "day changes",
            ['assert shop.receipt() in (expected, f"receipt-{date.today()}")'],
        ),
        (
            "test_span",
            clock,
            "year changes",
            [
                "now = datetime.now()",
                "start = now.replace(microsecond=0)",
                "end = now.replace(microsecond=0) + timedelta(hours=1)",
            ],
        ),
        (
            "Suite::test_expiry",
            clock,
            "second changes",
            [
                "before = int(time.time())",
                "after = int(time.time())",
                "self.assertGreaterEqual(expires, before + 60)",
                "self.assertLessEqual(expires, after + 60)",
            ],
        ),
        ("test_later", clock, "stands still", None),
        ("test_next_year", clock, "29 February", None),
        ("test_freed", collection, "collection off", ["import gc", "gc.collect()"]),
        ("test_freed_without_a_cycle", collection, "collection off", None),
        (
            "test_notified",
            finishing,
            "last to first",
            ['send.assert_has_calls([mock.call("a"), mock.call("b")], any_order=True)'],
        ),
        ("test_each_notified", finishing, "last to first", None),
        (
            "test_loaded",
            finishing,
            "last to first",
            ['assert sorted(asyncio.run(shop.load("ab"))) == ["a", "b"]'],
        ),
    ],
)
def test_an_experiment_decides_and_its_recipe_repairs(shop, test, experiment, words, lines):
    case = shop(test)
    assert added(case, shown_by(case, experiment.pairs, words)) == lines


def test_two_readings_in_one_call_of_the_product_get_no_patch(shop):
    case = shop("test_product_reads_twice")
    tick = case.plain.with_instrument("clock", fraction=0.999999, reading=1)
    (failing,) = case.compare(Arm("at a tick", tick))
    assert failing.failed and added(case, Cause("timing", failing)) is None


def test_one_reading_is_no_cure_where_the_product_reads_the_clock_too(shop):
    case = shop("test_days_left")
    tick = case.plain.with_instrument("clock", at="2028-06-14T23:59:59.999999", reading=2)
    (failing,) = case.compare(Arm("at midnight", tick))
    assert failing.failed and added(case, Cause("timing", failing)) is None


def test_another_order_does_not_reproduce_a_lost_item(shop):
    case = shop("test_loaded")
    backwards = Arm("backwards", case.plain.with_instrument("finishing", order="last to first"))
    case = expecting(case, case.trial(backwards.label, backwards.conditions).record)
    lost = replace(case, expected=replace(case.expected, message="assert ['a'] == ['a', 'b']"))
    assert case.compare(backwards)[0].failed
    assert lost.compare(backwards)[0].count("failed-otherwise")


@pytest.mark.thorough
def test_a_failure_on_both_sides_of_a_tick_is_not_a_reproduction(shop):
    case = shop("test_offer_runs")
    assert reproduce(case, Evidence(), None, (), {"timing": DETECTORS["timing"]}).hit is None


def test_garbage_is_collected_before_a_count_in_the_set_up(shop):
    case = shop("TestStock::test_counted")
    best = next(candidates(case, shown_by(case, collection.pairs, "each of its lines")))
    assert "        gc.collect()\n        self.before =" in best.files["test_shop.py"]


def test_the_library_that_the_project_has_freezes_the_clock(project, case_for):
    source = "import time\n\ndef test_it():\n    assert int(time.time()) == int(time.time())\n"
    project.commit({"test_a.py": source, "test_b.py": "from freezegun import freeze_time\n"})
    case = case_for("test_a.py::test_it")
    offered = clock_recipe(case, shown_by(case, clock.pairs, "second changes"))
    (frozen,) = (each.files["test_a.py"] for each in offered if each.title.startswith("Freeze"))
    assert "from freezegun import freeze_time\n" in frozen
    assert '@freeze_time("2024-05-16 10:20:30.456789")\ndef test_it' in frozen


def test_garbage_is_collected_between_two_counts(shop):
    case = shop("test_counted")
    forced = case.plain.with_instrument("collector", after="before")
    case = expecting(case, case.trial("forced", forced).record)
    best = next(candidates(case, shown_by(case, collection.pairs, "`before`")))
    assert "    gc.collect()\n    before =" in best.files["test_shop.py"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("test", "lines"),
    [
        ("test_printed", ["printer.join(timeout=10)"]),
        ("test_delivered", ["await task"]),
        (
            "test_printed_later",
            [
                "deadline = time.monotonic() + 10",
                'while done != ["page"] and time.monotonic() < deadline:',
                "time.sleep(0.01)",
            ],
        ),
    ],
)
def test_a_sleep_becomes_a_wait(shop, test, lines):
    case = shop(test)
    (failing,) = case.compare(paces.stresses(case, case.plain)[0])
    assert added(case, Cause("timing", failing)) == lines


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("test", "line"),
    [
        ("test_opening", '@pytest.mark.usefixtures("utc_timezone")'),
        ("Suite::test_opening", "self.addCleanup(time.tzset)"),
        ("test_opening_anywhere", None),
    ],
)
def test_the_zone_is_pinned_unless_the_code_promises_one(shop, test, line):
    case = shop(test)
    east = Arm("in the east", replace(case.plain, variables={"TZ": "EAST-9"}))
    lines = added(case, Cause("environment", *case.compare(east, Arm("here", case.plain))))
    assert line in lines if line else lines is None


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("decorators", "message", "words", "lines"),
    [
        (
            "",
            "DeadlineExceeded",
            "first example",
            ["from hypothesis import given, settings", "@settings(deadline=None)"],
        ),
        (
            "def override_settings(**_):\n    return lambda test: test\n@override_settings(a=1)\n",
            "DeadlineExceeded",
            "first example",
            ["from hypothesis import given, settings", "@settings(deadline=None)"],
        ),
        (
            "from hypothesis import settings\n@settings(max_examples=50)\n",
            "HealthCheck.too_slow",
            "its data",
            [
                "from hypothesis import HealthCheck, given",
                "@settings(max_examples=50, suppress_health_check=[HealthCheck.too_slow])",
            ],
        ),
    ],
)
def test_a_time_limit_of_hypothesis_is_lifted(project, case_for, decorators, message, words, lines):
    require_module("hypothesis")
    head = "from hypothesis import given\nfrom hypothesis.strategies import integers\n"
    body = "@given(integers())\ndef test_it(number):\n    assert number + 1 > number\n"
    project.commit({"test_a.py": head + decorators + body})
    case = case_for("test_a.py::test_it")
    logged = replace(case, expected=ExpectedFailure(None, None, message, (), case.plain.commit))
    cause = shown_by(case, lambda _, run: deadlines.pairs(logged, run), words)
    assert added(case, cause) == lines


@pytest.mark.thorough
def test_a_tick_is_tried_first_and_named(project, case_for):
    source = "from datetime import date\ndef test_it():\n    assert date.today() == date.today()\n"
    project.commit({"test_a.py": source})
    case = case_for("test_a.py::test_it")
    midnight = case.plain.with_instrument("clock", at="2001-02-03T23:59:59.999999", reading=1)
    case = expecting(case, case.trial("at midnight", midnight).record)
    found = reproduce(case, Evidence(), None, (), DETECTORS)
    assert sum(len(tally.runs) for tally in found.tallies) <= 5
    cause = diagnose(case, found.hit, DETECTORS)
    assert explanation(cause).startswith("It fails when the day changes between two readings")
    status, output = run_in_clone(project, reproducing_command(case, cause, DETECTORS).script)
    assert status and "2028, 6, 15" in output
