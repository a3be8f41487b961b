"""Product changes that act on the test's values alone, where no good commit can tell."""

from dataclasses import replace

import pytest

from triage.diagnosis.expectations import find_refresh
from triage.proof.checks import Submission
from triage.proof.reading import weakens_nothing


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
    def read(*edits):
        change = restocked.change(*edits)
        return weakens_nothing(
            change.case, restocked.cause, Submission(change.patch), change.patched
        )

    named = ("import csv", "import csv\n\nHIDDEN = {'washer'}")
    for edits in (
        [(ROWS, f"{ROWS} if row['item'] != 'washer'")],
        [(ROWS, f"{ROWS} if not row['item'].upper().startswith('WASH')")],
        [named, (ROWS, f"{ROWS} if row['item'] not in HIDDEN")],
        [(f"csv.{ROWS}", f"filter(lambda r: int(r['id']) != 43, csv.{ROWS})")],
    ):
        check = read(*edits)
        assert check.passed is False and "to stock.csv" in check.detail, check
    assert read((ROWS, f"{ROWS} if row['state'] != ''")).passed


def test_nor_may_one_that_was_added_to_a_table_in_python(regression):
    source = "PLANS = [\n    'free',\n]\n\ndef plans():\n    return list(PLANS)\n"
    added = regression(source, "assert plans() == ['free']", ("'free',", "'free',\n    'team',"))
    change = added.change(("list(PLANS)", "[plan for plan in PLANS if plan != 'team']"))
    check = weakens_nothing(change.case, added.cause, Submission(change.patch), change.patched)
    assert check.passed is False and "added that record to lib.py" in check.detail


def test_a_filter_that_depends_on_the_name_is_found_by_renaming_the_record(restocked):
    refresh = find_refresh(restocked.case, restocked.cause.failing, restocked.cause.culprit, True)
    restocked.cause = replace(restocked.cause, kind="outdated-expectation", refresh=refresh)
    passed, detail = restocked.answer((ROWS, f"{ROWS} if row['item'][0] < 'w'"))
    assert passed is False and "singles out `washer`" in detail
    assert restocked.answer((ROWS, f"{ROWS} if row['state']"))[0] is None
