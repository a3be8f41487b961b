"""The best-ranked place for a cleaner, written without running a test."""

from tests.projects import Project
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.cleaners.cleaner import Cleaner, Spelling
from triage.analysis.repair.cleaners.placing import placements
from triage.analysis.repair.editing.draft import candidates
from triage.analysis.repair.polluted_pair import Pair
from triage.analysis.repair.ranking import ranked
from triage.ingest.logs.model import Frame

SUITES = """\
import shop
class First(TestCase):
    def test_a(self):
        shop.sell()
    def test_b(self):
        shop.sell()
class Second(TestCase):
    def test_c(self):
        shop.sell()
"""


def offered(folder, cleaner):
    project = Project(folder)
    project.commit({"shop.py": "", "test_it.py": SUITES})
    polluter = "test_it.py::First::test_a"
    leak = Leak(polluter, "the sales", stack=(Frame("test_it.py", 4, "test_a"),))
    pair, main = Pair("test_it.py::Second::test_c", polluter, (leak,)), project.snapshot()
    writers = placements(pair, Cleaner((Spelling.in_module("shop", cleaner),)))
    return [
        each.files.get("test_it.py", "") for each in ranked(main, candidates(main, writers), [])
    ]


def test_a_class_whose_tests_leak_alike_gets_a_tear_down(tmp_path):
    assert "def tearDown(self):\n        shop.reset()" in offered(tmp_path, "reset()")[0]


def test_a_fixture_is_named_in_separate_words(tmp_path):
    assert any("def reset_cash_till(" in text for text in offered(tmp_path, "CashTill.reset()"))
