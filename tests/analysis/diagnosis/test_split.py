"""Whether the product or a test is at fault, decided by splitting the culprit."""

import pytest

from tests.commands import ci_log, run_in_clone, triage, triage_json
from triage.analysis.causes.table import DETECTORS, candidates
from triage.analysis.diagnosis.diagnose import diagnose
from triage.analysis.diagnosis.reproduction import reproduce
from triage.ingest.evidence.model import Evidence
from triage.reports.causes import explanation

pytestmark = pytest.mark.usefixtures("short_searches")
TARGET = "test_a.py::test_target"
UNRELATED = "def test_unrelated():\n    pass\n"

SETTING = """
    size = 64

    def preview():
        global size
        size = 32
        size = 64
"""
USES_SETTING = """
    import lib

    def test_preview():
        lib.preview()

    def test_target():
        assert lib.size == 64
"""
LEAK = ("lib.py", "size = 32\n    size = 64\n", "size = 32\n")
CACHE = """
    import pathlib

    def compiled():
        marker = pathlib.Path.home() / ".cache" / "kernels"
        known = marker.exists()
        marker.mkdir(parents=True, exist_ok=True)
        return 1
"""
# The product, its test, and the edit to the product that makes the test flaky.
REGRESSIONS = {
    "order-dependence": (SETTING, USES_SETTING, LEAK),
    "hash-order": (
        "def names():\n    return sorted({'x', 'y'})\n",
        "import lib\ndef test_target():\n    assert lib.names() == ['x', 'y']\n",
        ("lib.py", "sorted", "list"),
    ),
    "randomness": (
        "import random\ndef pick():\n    return random.randrange(3)\n",
        "import lib\ndef test_target():\n    assert lib.pick() < 3\n",
        ("lib.py", "randrange(3)", "randrange(6)"),
    ),
    "stale-cache": (
        CACHE,
        "import lib\ndef test_target():\n    assert lib.compiled() == 1\n",
        ("lib.py", "return 1", "return 0 if known else 1"),
    ),
}


@pytest.fixture
def diagnosed(case_for):
    def find(test=TARGET):
        case = case_for(test)
        return case, diagnose(case, reproduce(case, Evidence(), None, (), DETECTORS).hit, DETECTORS)

    return find


@pytest.mark.thorough
@pytest.mark.parametrize("trigger", REGRESSIONS)
def test_a_commit_whose_product_half_makes_it_flaky_is_a_regression(project, diagnosed, trigger):
    product, test, edit = REGRESSIONS[trigger]
    project.commit({"lib.py": product, "test_a.py": test})
    culprit = project.commit({"test_b.py": UNRELATED}, edits=[edit])
    case, cause = diagnosed()
    assert (cause.kind, cause.trigger, cause.culprit.commit) == ("regression", trigger, culprit)
    assert "the product's half turns the failure on" in explanation(cause)
    assert list(candidates(case, cause)) == []


@pytest.mark.thorough
def test_a_feature_that_comes_with_a_leaky_test_is_the_tests_fault(project, diagnosed):
    test = "import lib\n\ndef test_target():\n    assert lib.size == 64\n"
    project.commit({"lib.py": "size = 64\n", "test_a.py": test})
    setter = "size = 64\n\ndef resize(n):\n    global size\n    size = n\n"
    leaky = "def test_resize():\n    lib.resize(32)\n\ndef test_target"
    culprit = project.commit({"lib.py": setter}, edits=[("test_a.py", "def test_target", leaky)])
    case, cause = diagnosed()
    assert (cause.kind, cause.culprit.commit) == ("order-dependence", culprit)
    assert next(candidates(case, cause)).files.keys() == {"test_a.py"}


@pytest.mark.thorough
def test_a_new_test_that_leaks_what_only_the_new_feature_reads_is_at_fault(project, diagnosed):
    test = "import os, lib\n\ndef test_target():\n    assert lib.size() == 64\n"
    project.commit({"lib.py": "import os\ndef size():\n    return 64\n", "test_a.py": test})
    leaky = "def test_small():\n    os.environ['SMALL'] = '1'\n\ndef test_target"
    feature = ("lib.py", "64", "32 if 'SMALL' in os.environ else 64")
    project.commit(edits=[feature, ("test_a.py", "def test_target", leaky)])
    case, cause = diagnosed()
    assert cause.kind == "order-dependence" and next(candidates(case, cause))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("old", "kind"),
    [("randrange(3)", "regression"), ("random() * 0 + random.randrange(4)", "randomness")],
    ids=["a bug", "other seeds"],
)
def test_a_rare_failure_is_bisected_by_its_seed(project, diagnosed, monkeypatch, old, kind):
    monkeypatch.setattr("triage.analysis.diagnosis.history.MOST_TRIES", 0)
    monkeypatch.setattr("triage.analysis.diagnosis.history.PARENT_RUNS", 60)
    product, test, _ = REGRESSIONS["randomness"]
    project.commit({"lib.py": product.replace("randrange(3)", old), "test_a.py": test})
    project.commit(edits=[("lib.py", old, "randrange(4)")])
    assert diagnosed()[1].kind == kind


@pytest.mark.thorough
def test_a_test_added_after_its_polluter_is_not_blamed_on_the_product(project, diagnosed):
    leaky = "import lib\n\ndef test_resize():\n    lib.size = 32\n"
    project.commit({"lib.py": "size = 64\n", "test_a.py": leaky})
    project.commit({"lib.py": "size = 64\n\ndef area():\n    return size**2\n"})
    added = project.commit(
        {"test_a.py": f"{leaky}\ndef test_target():\n    assert lib.area() > 2000\n"}
    )
    case, cause = diagnosed()
    assert (cause.kind, cause.turn.gap, cause.turn.oldest) == (
        "order-dependence",
        "never-differed",
        added,
    )
    assert next(candidates(case, cause))


@pytest.mark.thorough
def test_a_new_test_that_is_sound_on_the_old_product_blames_the_product(project, diagnosed):
    project.commit({"lib.py": SETTING})
    culprit = project.commit({"test_a.py": USES_SETTING}, edits=[LEAK])
    _, cause = diagnosed()
    assert (cause.kind, cause.culprit.commit) == ("regression", culprit)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("test_a.py", "test_target", "test_size"),
        ("test_a.py", "test_preview", "test_small_preview"),
        ("test_moved.py", "", ""),
    ],
)
def test_a_later_renaming_does_not_hide_the_regression(project, diagnosed, file, old, new):
    project.commit({"lib.py": SETTING, "test_a.py": USES_SETTING})
    culprit = project.commit(edits=[LEAK])
    (project.path / "test_a.py").unlink()
    project.commit({file: USES_SETTING.replace(old, new)})
    _, cause = diagnosed(TARGET.replace("test_a.py", file).replace(old, new))
    assert (cause.kind, cause.culprit.commit) == ("regression", culprit)


@pytest.mark.thorough
def test_a_rewritten_test_that_asserts_what_it_leaves_behind_is_at_fault(project, diagnosed):
    project.commit({"lib.py": SETTING, "test_a.py": USES_SETTING})
    test = USES_SETTING.replace("lib.preview()", "lib.draft()\n        assert lib.size == 32")
    project.commit({"test_a.py": test}, edits=[LEAK, ("lib.py", "preview", "draft")])
    _, cause = diagnosed()
    assert (cause.kind, cause.suspects_product) == ("order-dependence", False)


@pytest.mark.thorough
@pytest.mark.parametrize("renamed", [".preview", "preview"], ids=["the call", "the polluter too"])
def test_halves_that_only_run_together_clear_nobody(project, diagnosed, renamed):
    project.commit({"lib.py": SETTING, "test_a.py": USES_SETTING})
    test = USES_SETTING.replace(renamed, renamed.replace("preview", "draft"))
    project.commit({"test_a.py": test}, edits=[LEAK, ("lib.py", "preview", "draft")])
    case, cause = diagnosed()
    assert "either may be at fault" in explanation(cause)
    assert list(candidates(case, cause)) == []


@pytest.mark.thorough
def test_the_change_to_the_test_waits_for_a_maintainer(project, maintainer, tmp_path):
    project.commit({"lib.py": SETTING, "test_a.py": USES_SETTING})
    culprit = project.commit(edits=[LEAK])
    log = ci_log(project)
    result = maintainer.investigate("test_target", log)
    assert (result["outcome"], result["patch"]) == ("diagnosed", None)
    assert (result["cause"]["trigger"], result["cause"]["commit"]) == ("order-dependence", culprit)
    assert "`/agent accept` changes the test" in result["report"]

    assert "Accepted the new behaviour" in triage("agent", 1, "accept").stdout
    patch = triage_json("show", 1)["patch"]
    assert "+++ b/test_a.py" in patch and "lib.py" not in patch
    assert "2 passed" in run_in_clone(project, "python -m pytest", patch)[1]

    # That waiver does not carry over to anyone else's patch.
    (tmp_path / "fix.diff").write_text(patch)
    inputs = maintainer.inputs("test_target", log)
    verdict = triage_json("verify", tmp_path / "fix.diff", "--issue", *inputs, status=1)
    refusals = [check["detail"] for check in verdict["checks"] if check["passed"] is False]
    assert any("the product is at fault" in detail for detail in refusals)
