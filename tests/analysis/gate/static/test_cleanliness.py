import pytest

from tests.analysis.gate.static.specimens import before, patched_by
from triage.analysis.causes.table import policy_for
from triage.analysis.gate.checks import Submission
from triage.analysis.gate.static import check_words_and_cleanliness
from triage.base.settings import Configuration

LEAK = 'os.environ["SHOP_PRICE"] = "75"'
FIX = before(LEAK, 'self.addCleanup(os.environ.pop, "SHOP_PRICE")')


@pytest.mark.parametrize(
    ("edit", "detail"),
    [
        (("tools/release.py", "3", "4"), 'Unrelated file at tools/release.py:1 "VERSION = 4"'),
        (("test/test_devices.py", "test_wide(self):", "test_wide(self):  "), "Unrelated file"),
        (("README.md", "", "Join our chat.\n"), "Unrelated file at README.md:2"),
        (("scratch.txt", "", "all done\n"), "Unrelated file at scratch.txt:1"),
        ((".github/workflows/ci.yml", "", "on: push\n"), "Change to CI's own files"),
        (("shop/blob.so", "", "\0ELF"), "Binary file at shop/blob.so"),
        (("test/test_shop.py.orig", "", "x\n"), "Leftover file"),
        (("pytest.ini", "", "<<<<<<< HEAD\n"), "Conflict marker at pytest.ini:3"),
        (*before(LEAK, "breakpoint()"), "Debugging leftover"),
        (*before(LEAK, "import pdb; pdb.set_trace()"), "Debugging leftover"),
        (*before(LEAK, "print(os.environ)"), "Debugging leftover"),
    ],
)
def test_what_does_not_belong_is_refused(specimen, edit, detail):
    check = check_words_and_cleanliness(*specimen.submit("leak", [*FIX, edit]), ())[1]
    assert check.passed is False
    assert check.detail.startswith(detail)


@pytest.mark.parametrize(
    ("mode", "content", "detail"),
    [
        ("160000", "Subproject commit " + "1" * 40, "Submodule pointer at test/data/more."),
        ("120000", "../../../x\n\\ No newline at end of file", "Link out of the tree at test/"),
    ],
)
def test_pointers_out_of_the_tree_are_refused(specimen, mode, content, detail):
    case, *_ = specimen.submit(None, [])
    patch = (
        f"diff --git a/test/data/more b/test/data/more\nnew file mode {mode}\n"
        f"--- /dev/null\n+++ b/test/data/more\n@@ -0,0 +1 @@\n+{content}\n"
    )
    patched = case.scratch.patched(case.main, [patch])
    assert check_words_and_cleanliness(
        case, None, policy_for(None), Submission(patch), patched, ()
    )[1].detail.startswith(detail)


def test_compiled_code_is_disclosed_and_not_refused(specimen):
    check = check_words_and_cleanliness(
        *specimen.submit("bug", [("csrc/sum.cpp", "", "int n;\n")]), ()
    )[1]
    assert check.passed
    assert "Imports do not show whether the test reaches csrc/sum.cpp." in check.detail


@pytest.mark.parametrize(
    ("old", "added", "passed", "detail"),
    [
        ("", "x = 1\n", True, "The lint command passes."),
        ("", "x = 1;\n", False, "fails with status 1: 1:x = 1;"),
        ("y = 2;\n", "x = 1\n", True, "did so before the patch too"),
        ("y = 2;\n", "x = 1;\n", False, "fails with status 1: 1:x = 1;"),
    ],
)
def test_lint_may_fail_only_as_it_did_before(project, case_for, old, added, passed, detail):
    project.commit({"test_a.py": f"import os\n{old}"})
    settings = Configuration(repositories={"*": {"lint": "! grep -n ';' test_a.py"}})
    case = case_for("test_a.py::test_a", configuration=settings)
    edits = [("test_a.py", "import os", f"{added}import os")]
    check = check_words_and_cleanliness(case, None, policy_for(None), *patched_by(case, edits), ())[
        1
    ]
    assert (check.passed, bool(check.runs)) == (passed, True)
    assert detail in check.detail


@pytest.mark.parametrize("first", ["", "\r", "a\rb\f", "\udce9", "-- x", "\\ x", "@@ -1 +1 @@"])
def test_changed_lines_are_found_whatever_they_hold(specimen, first):
    submitted = specimen.submit("leak", [*FIX, ("other.txt", "", f"{first}\n<<<<<<< ours")])
    check = check_words_and_cleanliness(*submitted, ())[1]
    assert check.detail.startswith("Conflict marker at other.txt:2")


def test_an_unrelated_file_may_begin_with_a_blank_line(specimen):
    submitted = specimen.submit("leak", [*FIX, ("other.txt", "", "\nmore\n")])
    check = check_words_and_cleanliness(*submitted, ())[1]
    assert check.detail.startswith("Unrelated file at other.txt:1")
