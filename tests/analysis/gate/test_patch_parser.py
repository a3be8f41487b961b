import shutil
import subprocess

import pytest

from tests.projects import IDENTITY
from triage.analysis.gate.patch_parser import read_patch
from triage.base.errors import InputError
from triage.base.git import git
from triage.base.scratch_repository import ScratchRepository

OLD = {"pkg/a b.py": "x = 1\n\ny = 'é'\n\n", "dos.txt": "one\r\n\r\ntwo\r\n", "gone.txt": "-- x\n"}
NEW = {"pkg/a b.py": "x = 2\n\ny = 'é'\n\n", "dos.txt": "one\r\n\r\n2\r\n", "pkg/new.py": "z = 3"}


@pytest.fixture
def applied(project, tmp_path):
    """Commits OLD and then NEW. Gives a function from a file's bytes to its words and result."""
    project.commit(OLD)
    (project.path / "dos.txt").write_bytes(OLD["dos.txt"].encode())
    main = project.commit()
    shutil.copytree(project.path, tmp_path / "orig", ignore=shutil.ignore_patterns(".git"))
    (project.path / "gone.txt").unlink()
    for name, text in NEW.items():
        (project.path / name).write_bytes(text.encode())
    project.commit(message="Count to twö\n\n- It was one.")

    def apply(content):
        (tmp_path / "saved").write_bytes(content)
        with ScratchRepository.temporary(project.repository) as scratch:
            submission = read_patch(tmp_path / "saved", scratch.at(main))
            patched = scratch.patched(scratch.at(main), [submission.patch])
            return submission.words, {path: patched.read(path) for path in patched.paths}

    return apply


def lf(text):
    return text.replace("\r\n", "\n")


SAVED = {
    "as it is": str.encode,
    "with a BOM": lambda diff: diff.encode("utf-8-sig"),
    "by PowerShell": lambda diff: lf(diff).replace("\n", "\r\n").encode("utf-16"),
    "with CRLF added": lambda diff: diff.replace("\n", "\r\n").encode(),
    "with CRLF removed": lambda diff: lf(diff).encode(),
    "without a final newline": lambda diff: diff.rstrip("\n").encode(),
    "in a fence": lambda diff: f"Try this:\n\n```diff\n{diff}```\n- Thanks\n".encode(),
    "stripped": lambda diff: "\n".join(line.rstrip() for line in diff.split("\n")).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=list(SAVED))
def test_a_diff_reads_the_same_however_it_was_saved(project, applied, save):
    assert applied(save(git(project.path, "diff", "HEAD~", "HEAD"))) == ((), NEW)


@pytest.mark.parametrize("option", ["--no-prefix", "--color=always", "--src-prefix=old/"])
def test_gits_options(project, applied, option):
    assert applied(git(project.path, "diff", option, "HEAD~", "HEAD").encode()) == ((), NEW)


def test_plain_diff(project, applied, tmp_path):
    command = ["diff", "-ruN", "-x", ".git", "orig", "project"]
    assert applied(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout) == ((), NEW)


def test_a_series_of_mails_with_a_rename_and_a_binary(project, applied):
    git(project.path, "mv", "pkg/new.py", "pkg/newer.py")
    (project.path / "blob").write_bytes(b"\0\1")
    project.commit(message="Rename it")
    words, files = applied(git(project.path, *IDENTITY, "format-patch", "-2", "--stdout").encode())
    assert words == ("Count to twö\n\n- It was one.", "Rename it")
    assert (files["pkg/newer.py"], files["blob"], "pkg/new.py" in files) == ("z = 3", "\0\1", False)


def test_bytes_that_are_not_utf_8_are_kept(applied):
    _, files = applied(b"--- /dev/null\n+++ b/old.txt\n@@ -0,0 +1 @@\n+caf\xe9 \x1b[0m\n")
    assert files["old.txt"].encode(errors="surrogateescape") == b"caf\xe9 \x1b[0m\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b" \n", "is empty"),
        (b"\x89PNG\0\xff", "holds no unified diff"),
        (b"--- a/x\n+++ b/x\n@@ -1,3 +1,2 @@\n a\n", "line 4 ends a hunk too early"),
        (b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n+c\n", "line 6 lies outside its hunk"),
        (b"diff --git a/x b/x\nindex 1..2\nBinary files a/x and b/x differ\n", "--binary"),
    ],
)
def test_bad_files(project, tmp_path, content, message):
    project.commit({"x": "a\n"})
    if content is not None:
        (tmp_path / "saved").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_patch(tmp_path / "saved", project.snapshot())
