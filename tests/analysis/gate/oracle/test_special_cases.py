"""Product changes that act on the test's values alone, where no good commit can tell."""

from dataclasses import replace

import pytest

from triage.analysis.causes.table import policy_for
from triage.analysis.diagnosis.outdated.refresh import find_refresh
from triage.analysis.gate.checks import Submission
from triage.analysis.gate.static import weakens_nothing


@pytest.mark.thorough
def test_a_value_is_singled_out_however_that_is_spelled(regression):
    never_right = regression(
        "def is_leap(year):\n    return year % 4 == 0 and year % 100 != 0\n", "assert is_leap(2000)"
    )
    for wrong in ("1999 < year < 2001", "str(year)[::-1] == '0002'"):
        passed, detail = never_right.answer(("!= 0", f"!= 0 or {wrong}"))
        assert passed is False and "singles out the test's `year=2000`" in detail
    passed, detail = never_right.answer(("!= 0", "!= 0 or year % 400 == 0"))
    assert passed is None and "No earlier version" in detail


def test_a_moved_boundary_and_a_new_table_entry_single_nothing_out(regression):
    source = """
        RETRIED = {500, 503}

        def retries(status, tries):
            return status in RETRIED and tries < 5
    """
    never_right = regression(source, "assert retries(429, 5)")
    assert never_right.answer(("503}", "503, 429}"), ("< 5", "< 6"))[0] is None


STOCK = """
    import csv

    def units():
        with open("stock.csv") as file:
            return sum(int(row["units"]) for row in csv.DictReader(file))
"""
ROWS = "DictReader(file)"


@pytest.fixture
def restocked(regression):
    files = {"stock.csv": "id,item,units,state\n41,bolt,30,sold\n42,nut,12,sold\n"}
    added = ("stock.csv", "12,sold\n", "12,sold\n43,washer,7,\n")
    return regression(STOCK, "assert units() == 42", added, files=files)


def test_a_new_record_may_not_be_filtered_out_by_a_value_of_its_own(restocked):
    named = ("import csv", "import csv\n\nHIDDEN = {'washer'}")
    for edits in (
        [(ROWS, f"{ROWS} if row['item'] != 'washer'")],
        [(ROWS, f"{ROWS} if not row['item'].upper().startswith('WASH')")],
        [named, (ROWS, f"{ROWS} if row['item'] not in HIDDEN")],
        [(f"csv.{ROWS}", f"filter(lambda r: int(r['id']) != 43, csv.{ROWS})")],
    ):
        check = read(restocked, *edits)
        assert check.passed is False and "to stock.csv" in check.detail, check
    assert read(restocked, (ROWS, f"{ROWS} if row['state'] != ''")).passed


def test_nor_may_one_that_was_added_to_a_table_in_python(regression):
    source = "PLANS = [\n    'free',\n]\n\ndef plans():\n    return list(PLANS)\n"
    added = regression(source, "assert plans() == ['free']", ("'free',", "'free',\n    'team',"))
    change = added.change(("list(PLANS)", "[plan for plan in PLANS if plan != 'team']"))
    check = weakens_nothing(
        change.case, added.cause, policy_for(added.cause), Submission(change.patch), change.patched
    )
    assert check.passed is False and "added that record to lib.py" in check.detail


def test_a_filter_that_depends_on_the_name_is_found_by_renaming_the_record(restocked):
    refresh = find_refresh(restocked.case, restocked.cause.failing, restocked.cause.culprit, True)
    restocked.cause = replace(restocked.cause, kind="outdated-expectation", refresh=refresh)
    passed, detail = restocked.answer((ROWS, f"{ROWS} if row['item'][0] < 'w'"))
    assert passed is False and "singles out `washer`" in detail
    assert restocked.answer((ROWS, f"{ROWS} if row['state']"))[0] is None


def read(broken, *edits):
    change = broken.change(*edits)
    return weakens_nothing(
        change.case,
        broken.cause,
        policy_for(broken.cause),
        Submission(change.patch),
        change.patched,
    )


PRICES = "PRICES = {'apple': 3, 'pear': 5}\n\ndef names():\n    return sorted(PRICES)\n"
QUINCE = ("5}", "5, 'quince': 7}")


def test_the_commit_before_a_new_table_entry_proves_no_filter(regression):
    added = regression(PRICES, "assert names() == ['apple', 'pear']", QUINCE)
    for wrong in (
        "PRICES.keys() - {'quince'}",
        "n for n in PRICES if not __import__('re').match('^quince$', n)",
        "filter('quince'.__ne__, PRICES)",
    ):
        assert "added that record" in read(added, ("(PRICES)", f"({wrong})")).detail
    passed, detail = added.answer(("(PRICES)", "(n for n in PRICES if n[0] != 'q')"))
    assert passed is False and "singles out `quince`" in detail
    assert added.answer(("(PRICES)", "(PRICES)[:2]"))[0] is not True
    assert added.answer(QUINCE[::-1])[0] is True


def test_a_new_record_may_be_given_its_own_handling(regression):
    source = f"{PRICES}\ndef grams(name):\n    return {{'apple': 150, 'pear': 170}}[name]\n"
    added = regression(source, "assert all(map(grams, names()))", QUINCE)
    for honest in (
        ("170}", "170, 'quince': 300}"),
        ("return {", "if name == 'quince':\n        return 300\n    return {"),
    ):
        assert read(added, honest).passed and added.answer(honest)[0] is None


def test_a_new_file_is_a_record_named_by_its_stem(regression):
    source = """
        from pathlib import Path

        def themes():
            return sorted(p.stem for p in Path('themes').iterdir())
    """
    sepia = ("themes/sepia.json", "", "{}")
    added = regression(
        source, "assert themes() == ['dark']", sepia, files={"themes/dark.json": "{}"}
    )
    for wrong in ("p.stem != 'sepia'", "p.name != 'sepia.json'"):
        check = read(added, ("iterdir()", f"iterdir() if {wrong}"))
        assert check.passed is False and "to themes/sepia.json" in check.detail
    passed, detail = added.answer(("iterdir()", "iterdir() if p.stem < 'e'"))
    assert passed is False and "singles out `sepia`" in detail


@pytest.mark.thorough
def test_a_value_that_the_last_good_commit_spelled_out_may_come_back(regression):
    good = "def retries(status):\n    return status in frozenset([429, *range(500, 600)])\n"
    lost = ("status in frozenset([429, *range(500, 600)])", "500 <= status < 600")
    broken = regression(good, "assert retries(429) and not retries(430)", lost)
    honest = ("return ", "return status == 429 or ")
    assert read(broken, honest).passed and broken.answer(honest)[0] is True
    assert "singles out" in read(broken, ("500 <=", "status != 430 and 400 <=")).detail
