"""Diffs are read as git writes them, whatever the paths and lines hold."""

import pytest

from triage.base.diffs import DiffLine, changed_lines, parse_diff
from triage.base.scratch_repository import ScratchRepository


@pytest.fixture
def diff_of(project):
    def diff(old, new):
        commit = project.commit({"README": "x\n"})
        with ScratchRepository.temporary(project.repository) as scratch:
            before = scratch.with_files(scratch.at(commit), old)
            after = scratch.with_files(before, new)
            return scratch.repository.git(
                "diff-tree", "-p", "--binary", "--find-renames", before.commit, after.commit
            )

    return diff


@pytest.mark.parametrize("path", ["a.py", "plan b/a b.py", "größe.py", 'a "b"\t\\c'])
def test_paths_are_unquoted(diff_of, path):
    (edited,) = parse_diff(diff_of({path: "1\n2\n"}, {path: "1\n3\n"}))
    assert (edited.path, edited.removed, edited.added) == (path, {2: "2"}, {2: "3"})
    (renamed,) = parse_diff(diff_of({"old": "1\n"}, {"old": None, path: "1\n"}))
    assert (renamed.path, renamed.hunks) == (path, []) and "rename from old" in renamed.headers


def test_lines_keep_their_bytes_and_are_not_taken_for_headers(diff_of):
    (file,) = parse_diff(diff_of({"a": "-- x\n"}, {"a": "++ y\r\n\f\udcff\rdiff --git a/b b/b"}))
    assert file.hunks[0].header == "@@ -1 +1,2 @@"
    assert file.lines == [
        DiffLine("-", "-- x", old=1),
        DiffLine("+", "++ y\r", new=1),
        DiffLine("+", "\f\udcff\rdiff --git a/b b/b", new=2),
        DiffLine("\\", " No newline at end of file"),
    ]


def test_new_deleted_and_binary_files(diff_of):
    blob, gone, new = parse_diff(
        diff_of({"gone": "1\n"}, {"blob": "\0", "gone": None, "new": "2\n"})
    )
    assert (blob.path, blob.hunks) == ("blob", []) and "GIT binary patch" in blob.headers
    assert (gone.path, gone.removed, new.path, new.added) == ("gone", {1: "1"}, "new", {1: "2"})


def test_a_change_is_the_same_at_other_line_numbers(diff_of):
    first, moved = (diff_of({"a": f"{top}1\n"}, {"a": f"{top}2\n"}) for top in ("", "0\n"))
    assert changed_lines(first) == changed_lines(moved) == [("a", "-", "1"), ("a", "+", "2")]


def test_a_miscounted_hunk_raises_nothing():
    (file,) = parse_diff("diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,3 +1 @@\n-a\n+b\n")
    assert (file.path, file.hunks) == ("x", [])
