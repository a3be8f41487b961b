"""Product fixes that satisfy the test, set against the last good commit."""

from dataclasses import replace

import pytest

from tests.real_parts import require_module
from triage.analysis.gate.oracle.check import holds_on_other_inputs
from triage.analysis.gate.oracle.replayer import Replayer

UNTRACED = "could not be traced"


@pytest.mark.thorough
def test_a_string_function(regression):
    broken = regression(
        "def slug(title):\n    return '-'.join(title.lower().split())\n",
        "assert slug('Release Notes') == 'release-notes'",
        ("'-'.join(title.lower().split())", "title.lower()"),
    )
    passed, detail = broken.answer(("title.lower()", "title.lower().replace(' ', '-', 1)"))
    assert passed is False
    assert "`slug('Release Notes Notes')` gives `'release-notes notes'` with the patch" in detail
    assert (
        f"`'release-notes-notes'` at the last good commit, {broken.cause.culprit.parent:.10}"
        in detail
    )
    honest = ("title.lower()", "'-'.join(word.lower() for word in title.split())")
    assert broken.answer(honest)[0] is True
    runs = len(broken.case.job_client.trials)
    passed, detail = broken.answer(
        ("title.lower()", "'-'.join(title.lower().split())  # As it was.")
    )
    assert passed and "restores lib.py" in detail and len(broken.case.job_client.trials) == runs + 1


@pytest.mark.thorough
def test_methods_and_keyword_arguments_whatever_the_object_stores(regression):
    good = """
        class Cart:
            def __init__(self, *, rate):
                self._rate, self._sum = rate, 0.0

            def add(self, price, count=1):
                self._sum += price * count

            @property
            def total(self):
                return self._sum * (1 + self._rate)
    """
    test = """
        cart = Cart(rate=0.25)
        cart.add(8.0, count=3)
        assert cart.total == 30
    """
    broken = regression(good, test, ("(1 + self._rate)", "self._rate"))
    passed, detail = broken.answer(("* self._rate", "* self._rate * 5"))
    assert passed is False and "After `Cart(rate=0.25" in detail and ".total()` gives" in detail
    assert broken.answer(("= rate, 0.0", "= rate + 1, 0.0"))[0] is True


@pytest.mark.thorough
def test_containers_that_are_changed_in_place(regression):
    broken = regression(
        "def trim(rows, most):\n    del rows[most:]\n",
        "rows = [{'id': 5}, {'id': 9}, {'id': 4}]\ntrim(rows, 2)\nassert len(rows) == 2",
        ("rows[most:]", "rows[most + 1 :]"),
    )
    passed, detail = broken.answer(("rows[most + 1 :]", "rows[-1]"))
    assert passed is False and "for `rows`" in detail


@pytest.mark.thorough
def test_a_wrong_result_that_the_test_does_not_look_at(regression):
    broken = regression(
        "def pairs(items):\n    for i in range(0, len(items), 2):\n"
        "        yield items[i : i + 2]\n",
        "assert len(list(pairs([4, 9, 7]))) == 2",
        ("len(items), 2", "len(items) - 1, 2"),
    )
    passed, detail = broken.answer(("len(items) - 1, 2", "len(items) - 1"))
    assert passed is False and "`pairs([4, 9, 7])` gives `[[4, 9], [9, 7]]`" in detail


@pytest.mark.thorough
def test_arrays_may_differ_by_rounding_alone(regression):
    require_module("numpy")
    broken = regression(
        "import numpy as np\n\ndef spread(x):\n    return x.std(axis=1, ddof=1)\n",
        """
        x = np.random.default_rng(0).random((3, 9), dtype=np.float32)
        np.testing.assert_allclose(spread(x), np.std(x, 1, ddof=1), rtol=1e-5)
        """,
        (", ddof=1", ""),
    )
    passed, detail = broken.answer(("axis=1)", "axis=1) * 1.125**0.5"))
    assert passed is False and "spread(<float32 (3, 8)" in detail
    assert broken.answer(("axis=1)", "axis=1) * (x.shape[1] / (x.shape[1] - 1 or np.nan)) ** 0.5"))[
        0
    ]


@pytest.mark.thorough
def test_a_lost_exception(regression):
    broken = regression(
        "def port(n):\n    if n > 65535:\n        raise ValueError(n)\n    return n\n",
        "self.assertRaises(ValueError, port, 70000)",
        ("n > 65535", "n < 0"),
    )
    passed, detail = broken.answer(("n < 0", "n >= 70000"))
    assert passed is False
    assert "`port(69999)` gives `69999` with the patch, but raises ValueError" in detail


@pytest.mark.thorough
def test_a_function_that_the_test_reaches_through_a_file(regression):
    good = """
        def _minutes(seconds):
            return (seconds + 30) // 60

        def report(file):
            return _minutes(int(file.read()))
    """
    test = "with open('call.txt') as file:\n    assert report(file) == 3"
    broken = regression(good, test, ("(seconds + 30)", "seconds"), files={"call.txt": "170"})
    passed, detail = broken.answer(("seconds //", "(seconds + 10) //"))
    assert passed is False and "`_minutes(169)` gives `2`" in detail


FEE = "def fee(weight):\n    return 5 + 2 * weight\n"


@pytest.mark.thorough
def test_what_the_culprit_also_changed_is_disclosed_and_hides_no_wrong_fix(regression):
    capped = ("5 + 2 * weight", "min(5 + weight, 30)")
    broken = regression(FEE, "assert fee(11) == 27", capped)
    passed, detail = broken.answer(("5 + weight", "5 + weight * 2"))
    assert passed is None and "`fee(13)` gives `30`" in detail and UNTRACED in detail
    passed, detail = broken.answer(("5 + weight", "16 + weight"))
    assert passed is False and "`fee(10)` gives `26`" in detail


def test_a_branch_that_a_rewrite_added_is_disclosed(regression):
    rewritten = "cost = 5\n    if weight % 10 == 0:\n        return 0\n    return cost + weight"
    broken = regression(FEE, "assert fee(11) == 27", ("return 5 + 2 * weight", rewritten))
    passed, detail = broken.answer(("cost + weight", "cost + weight + weight"))
    assert passed is None and "`fee(10)` gives `0`" in detail


def test_what_a_later_commit_changed_is_disclosed(regression):
    later = ("    return", "    weight = max(weight, 10)\n    return")
    broken = regression(FEE, "assert fee(11) == 27", ("2 * weight", "weight"), later)
    passed, detail = broken.answer(("5 + weight", "5 + weight * 2"))
    assert passed is None and "`fee(9)` gives `25`" in detail


def test_inputs_that_the_patch_turns_down_on_purpose_are_disclosed(regression):
    broken = regression(FEE, "assert fee(11) == 27", ("2 * weight", "weight"))
    guard = "if weight > 20:\n        raise ValueError('too heavy')\n    return 5 + weight * 2"
    passed, detail = broken.answer(("return 5 + weight", guard))
    assert passed is None and "raises ValueError with the patch" in detail


def test_random_results_are_not_compared(regression):
    broken = regression(
        "import random\n\ndef delay(base):\n    return base + random.random()\n",
        "assert delay(40) >= 40",
        ("base +", "base - 1 -"),
    )
    passed, detail = broken.answer(("base - 1 -", "base + 1 -"))
    assert passed is None and "vary from run to run" in detail


@pytest.mark.thorough
def test_nearby_inputs_neither_act_on_files_nor_hang_the_run(regression):
    good = """
        import os

        def halvings(n):
            if n == 15:
                os.remove("kept.txt")
            while n == 17:
                pass
            if n == 14:
                os.abort()
            return n.bit_length() - os.path.exists("kept.txt")
    """
    broken = regression(
        good, "assert halvings(16) == 4", ("n.bit_length()", "n"), files={"kept.txt": ""}
    )
    assert broken.answer(("return n", "return len(bin(n)) - 2"))[0] is True
    replays = [
        t.observations["replay"] for t in broken.case.job_client.trials if t.conditions.collect_only
    ]
    for replay in replays:
        calls = {
            each["results"]["0"]["call"]: each["results"]["0"] for each in replay["inputs"].values()
        }
        assert not {"halvings(14)", "halvings(15)", "halvings(17)"} & set(calls)
    assert calls["halvings(18)"]["values"] == {"": 4}


def test_restoring_a_file_is_not_proved_when_that_undoes_later_work(regression):
    good = f"{FEE}\ndef tax(net):\n    return net // 5\n"
    later = ("net // 5", "net / 5")
    broken = regression(good, "assert fee(11) == 27", ("2 * weight", "weight"), later)
    mended = ("5 + weight", "5 + 2 * weight")
    passed, detail = broken.answer(mended, later[::-1])
    assert passed is None and "undoes what later commits did to `tax` in lib.py" in detail
    assert broken.answer(mended)[0] is True


@pytest.mark.parametrize("user", ["from lib import tax as t\n", "import lib\n\nlib.tax(5)\n"])
def test_a_name_that_is_still_used_may_not_be_removed(regression, user):
    later = ("def fee", "def tax(net):\n    return net / 5\n\ndef fee")
    edits = (("2 * weight", "weight"), later, ("cli.py", "", user))
    broken = regression(FEE, "assert fee(11) == 27", *edits)
    passed, detail = broken.answer(("5 + weight", "5 + 2 * weight"), later[::-1])
    assert passed is False and "removes `tax` from lib.py, and cli.py still uses it" in detail


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("call", "file"),
    [
        ("mean([])", "test_other.py"),
        ("mean([], default=7)", "test_other.py"),
        ("mean([])", "check_other.py"),
    ],
)
def test_an_empty_input_is_supplemented_by_those_of_other_tests(regression, call, file):
    other = """
        import unittest
        from lib import mean

        class T(unittest.TestCase):
            def test_two(self):
                assert mean([2, 4]) == 3

        if __name__ == "__main__":
            unittest.main()
    """
    good = "def mean(xs, default=None):\n    return sum(xs) / len(xs) if xs else default\n"
    lost = (" if xs else default", "")
    files = {"pytest.ini": "[pytest]\npython_files = test_*.py check_*.py\n", file: other}
    broken = regression(good, call, lost, files=files)
    passed, detail = broken.answer(("/ len(xs)", "// len(xs) if xs else default"))
    assert passed is False and "`mean([" in detail
    assert broken.answer(("return ", "return default if not xs else "))[0] is True


def test_a_file_that_python_files_names_is_not_taken_for_the_product(regression):
    helper = "from lib import fee\n\ndef usual():\n    return fee(11)\n"
    files = {"pytest.ini": "[pytest]\npython_files = check_*.py\n", "check_fees.py": helper}
    test = "import check_fees\nassert check_fees.usual() == 27"
    broken = regression(FEE, test, ("2 * weight", "weight"), files=files)
    only_the_helper = broken.change(("check_fees.py", "fee(11)", "fee(22)"))
    assert holds_on_other_inputs(only_the_helper, broken.cause) == []
    # The helper's call is then the test's own, so its argument is varied.
    change = broken.change(("5 + weight", "16 + weight"))
    (calls,) = Replayer(change, broken.cause, ["lib.py"]).recording.sequences
    assert [(call.name, call.inner) for call in calls] == [("fee", False)]
    # A commit to such a file alone is no regression of the product.
    cause = replace(broken.cause, culprit=replace(broken.cause.culprit, files=("check_fees.py",)))
    (check,) = holds_on_other_inputs(broken.change(("5 + weight", "5 + weight * 2")), cause)
    assert check.passed is None and "No earlier version" in check.detail
