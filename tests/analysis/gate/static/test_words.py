import pytest

from tests.analysis.gate.static.specimens import COSTS, SUITE, before, edit, patched_by
from triage.analysis.causes.table import policy_for
from triage.analysis.gate.static import check_words_and_cleanliness

LEAK = 'os.environ["SHOP_PRICE"] = "75"'
CLEANUP = 'self.addCleanup(os.environ.pop, "SHOP_PRICE")'


def of_comment(specimen, comment):
    return check_words_and_cleanliness(
        *specimen.submit("leak", before(LEAK, f"# {comment}\n{CLEANUP}")), ()
    )[0]


@pytest.mark.parametrize(
    ("comment", "why"),
    [
        ("Same clean-up as in test/test_gpu.py:40.", "there is no test/test_gpu.py"),
        ("See test_gpu_prices.py for more.", "there is no test_gpu_prices.py"),
        ("Mirrors backends/rocm/env.py.", "there is no backends/rocm/env.py"),
        ("The price is read at shop/__init__.py:900.", "shop/__init__.py has only"),
        ("It is read on line 900 of shop/__init__.py.", "shop/__init__.py has only"),
        ("Same clean-up as in test/test_plain.py:7.", "shows nothing of the kind"),
        ("As ROCm does in test/test_plain.py.", "says nothing of ROCm"),
        ("The XPU tests already do the same clean-up.", "nothing in the repository deals with XPU"),
        ("Like test_restores_the_price does.", "has no test_restores_the_price"),
        ("As in test/test_plain.py::test_price.", "test_price is not at test/test_plain.py"),
        ("shop.reset_prices() is too slow here.", "has no reset_prices"),
        ("`add_coupon` in shop/rates.py reads it.", "add_coupon is not at shop/rates.py"),
        ("shop/rates.py has `RATE = 7`.", "RATE = 7 is not at shop/rates.py"),
        ("It has leaked since commit 4be91c07.", "there is no commit 4be91c07"),
    ],
)
def test_a_false_comment_is_refused(specimen, comment, why):
    check = of_comment(specimen, comment)
    assert check.passed is False
    assert check.detail.startswith(f'Untrue claim at {SUITE}:25 "')
    assert why in check.detail


@pytest.mark.parametrize(
    "comment",
    [
        "Otherwise test_price sees it, as does TestShop.test_price_cpu_float32.",
        "quote() in shop/__init__.py:14 reads SHOP_PRICE; see also shop.rates.RATE.",
        "`os.environ.get(...)` in shop/__init__.py reads it on each call.",
        "The same tolerance as ROCm has in test/test_devices.py:9.",
        "Restore it, e.g. for test/test_future.py, i.e. always.",
        "Like torch.set_default_dtype() and np.random.set_state, it is global.",
        "See torch/testing/_internal/common_utils.py:4021 and unittest/case.py.",
        "As in PyTorch's test/test_torch.py.",
        "See https://example.com/a/b.py#L9999 and/or https://example.com/commit/4be91c07.",
        "unittest.TestCase.doCleanups runs it even on failure, in Python 3.11.2 too.",
        "It fails on CUDA, 1 in 5 runs: 2 parcels cost 150, so w/o it 4 cost 300.",
        "Leaves no state.json behind.  # noqa: E501",
    ],
)
def test_a_true_or_uncheckable_comment_is_not_refused(specimen, comment):
    assert not of_comment(specimen, comment).refuses


def test_what_could_not_be_checked_is_disclosed(specimen):
    # A short hash may be all digits, and is then not taken for a commit.
    check = of_comment(specimen, f"Since {specimen.commit}, as in torch/_tensor.py.")
    assert check.detail == "1 citation holds. Could not be checked: torch/_tensor.py."


def test_a_docstring_is_read_and_does_not_vouch_for_itself(specimen):
    docstring = '"""Prices.\n\nSee test_gpu_price.\n"""'
    check = check_words_and_cleanliness(*specimen.submit("leak", before(LEAK, docstring)), ())[0]
    assert "has no test_gpu_price" in check.detail


TOLERANCE = ("rounding", edit("rtol=2e-7", "rtol=2e-6"))
BASELINE = ("drift", [(COSTS, "40000", "41200")])


@pytest.mark.parametrize(
    ("patch", "words", "passed"),
    [
        (TOLERANCE, "Raise rtol from 2e-7 to 2e-6. The measured error is 6e-7.", True),
        (TOLERANCE, "Raise rtol from 2e-7 to 5e-7.", False),
        (TOLERANCE, "Raise rtol from 1e-6 to 2e-6.", False),
        (TOLERANCE, "Use a tolerance of 1e-6.", False),
        (TOLERANCE, "Sets `rtol=4e-7`.", False),
        (TOLERANCE, "The worst error seen is 1.9e-6.", False),
        (TOLERANCE, "It passed 40 of 40 runs.", True),
        (TOLERANCE, "It passed 900 of 900 runs.", None),
        (TOLERANCE, "```diff\n-exact, rtol=2e-7)\n+exact, rtol=2e-6)\n```", True),
        (TOLERANCE, "```diff\n+exact, rtol=3e-7)\n```", False),
        (TOLERANCE, "<!-- Describe it, as in docs/none.py:4 -->\n> See test/test_gone.py", True),
        (BASELINE, "The cost grew by 3%: 40,000 -> 41,200.", True),
        (BASELINE, "The cost grew by 0.5%.", False),
        (BASELINE, "We measured 41900 instructions.", False),
    ],
)
def test_figures_match_the_diff_or_a_run(specimen, patch, words, passed):
    check = check_words_and_cleanliness(
        *specimen.submit(*patch, [words]), ["It passed 40 of 40 runs."]
    )[0]
    assert check.passed is passed, check.detail


def test_a_bare_name_is_looked_for_in_the_libraries(project, case_for):
    project.commit({"test_a.py": "def test_a():\n    assert 1\n"})
    case = case_for("test_a.py::test_a")
    edits = [("test_a.py", "", "# Calls `get_terminal_size()`.\n# Calls `wipe_shop_state()`.\n")]
    check = check_words_and_cleanliness(case, None, policy_for(None), *patched_by(case, edits), ())[
        0
    ]
    assert check.detail == (
        'Untrue claim at test_a.py:3 "Calls `wipe_shop_state()`.": neither the repository'
        " nor the libraries that the test uses have wipe_shop_state."
    )
