"""Applying suggestion blocks and pasted diffs."""

from contextlib import suppress

import pytest

from triage.base.git import Repository
from triage.base.scratch_repository import ScratchRepository
from triage.service.review.iterations import Refused
from triage.service.review.suggestions import (
    Anchor,
    with_diff,
    with_suggestion,
)

FILE = "def a():\n    x = 1\n    check(x)\n\n\ndef b():\n    y = 2\n    check(x)\n"


ON_B = Anchor("f.py", "old", 7, 1, tuple(FILE.splitlines()))


def test_a_suggestion_follows_its_lines_and_not_their_twin():
    moved = with_suggestion("import os\n" + FILE, ON_B, ["    check(y)"], "new")
    assert moved == "import os\n" + FILE.removesuffix("check(x)\n") + "check(y)\n"
    assert with_suggestion(moved, ON_B, ["    check(y)"], "newer") == moved
    windows = with_suggestion(FILE.replace("\n", "\r\n"), ON_B, ["    check(y)"], "old")
    assert windows == moved.removeprefix("import os\n").replace("\n", "\r\n")


@pytest.mark.parametrize("text", [FILE.removesuffix("check(x)\n") + "verify(x)\n", "x = 1\n", None])
def test_an_outdated_suggestion_does_not_fit(text):
    with pytest.raises(Refused, match="no longer fits"):
        with_suggestion(text, ON_B, ["    check(y)"], "new")


def siblings(**last_lines):
    return "".join(
        f"def test_{name}():\n    a = 1\n    b = 2\n    c = 3\n{lines}\n\n"
        for name, lines in last_lines.items()
    )


@pytest.mark.parametrize("new", ["    go()\n    undo()", "    keep()\n    go()", "    walk()"])
@pytest.mark.parametrize(("ours", "other"), ["ab", "ba"])
def test_a_suggestion_is_not_mistaken_for_the_same_one_on_a_sibling(new, ours, other):
    def text(**changed):
        return siblings(**{"a": "    go()", "b": "    go()"} | changed)

    end = {"a": 5, "b": 11}[ours]
    anchor = Anchor("f.py", "old", end - 1, 1, tuple(text().split("\n")[:end]))

    def suggested(before):
        with suppress(Refused):
            return with_suggestion(before, anchor, new.split("\n"), "new")

    both, only_ours = text(a=new, b=new), text(**{ours: new})
    assert suggested(text(**{other: new})) == suggested(both) == both
    assert suggested(only_ours) in (only_ours, None)
    for sibling in (new, "    go()"):
        assert suggested(text(**{ours: "    run()", other: sibling})) is None


def test_a_diff_may_be_typed_by_hand(project):
    commit = project.commit({"f.py": FILE})
    with ScratchRepository.temporary(Repository.open(project.path)) as scratch:

        def applied(diff):
            return with_diff(scratch, scratch.at(commit), diff, ["f.py"]).read("f.py")

        wanted, change = FILE.replace("y = 2", "y = 3"), "-    y = 2\n+    y = 3\n"
        assert applied(change) == wanted
        assert applied(f"--- a/f.py\n+++ b/f.py\n@@ -70,9 +70,9 @@\n def b():\n{change}") == wanted
        for diff, why in [
            ("-    check(x)\n+    pass\n", "2 places"),
            ("-    z = 1\n", "are not there"),
            ("+import os\n", "no lines to place it by"),
            (" def a():\n", "changes nothing"),
        ]:
            with pytest.raises(Refused, match=why):
                applied(diff)
