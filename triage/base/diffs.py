"""Read the diffs that git writes. `gate/patch_parser.py` turns a pasted diff into one of these."""

import re
from dataclasses import dataclass

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet


@dataclass(frozen=True)
class DiffLine:
    """One line of a hunk, with its number in the old and in the new file where it has one."""

    # "+", "-", " " for context, or "\\" for git's note that a file has no final newline.
    sign: str
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class Hunk:
    """An `@@` line and the lines below it."""

    header: str
    lines: list[DiffLine]


@dataclass(frozen=True)
class FileDiff:
    """One file's part of a diff. A renamed file goes by its new path."""

    path: str
    # The lines between `diff --git` and the first hunk, such as "new file mode 100644".
    headers: list[str]
    hunks: list[Hunk]

    @property
    def lines(self) -> list[DiffLine]:
        return [line for hunk in self.hunks for line in hunk.lines]

    @property
    def added(self) -> dict[int, str]:
        """The added lines, by their number in the new file."""
        return {line.new: line.text for line in self.lines if line.sign == "+" and line.new}

    @property
    def removed(self) -> dict[int, str]:
        """The removed lines, by their number in the old file."""
        return {line.old: line.text for line in self.lines if line.sign == "-" and line.old}


def parse_diff(diff: str) -> list[FileDiff]:
    """Return the files of a diff. One whose hunks are miscounted, and so cannot apply, has none."""
    return [_file_diff(part) for part in re.split(r"(?m)^diff --git ", diff)[1:]]


def changed_lines(diff: str) -> list[tuple[str, str, str]]:
    """Return (path, sign, text) for each added or removed line. A rebase leaves these the same."""
    lines = ((file.path, line) for file in parse_diff(diff) for line in file.lines)
    return [(path, line.sign, line.text) for path, line in lines if line.sign in ("+", "-")]


def unquote_path(name: str) -> str:
    """Undo the C-style quoting that git gives a path with unusual characters."""
    if not name.startswith('"'):
        return name
    raw = name[1:-1].encode(errors="surrogateescape").decode("unicode_escape")
    return raw.encode("latin-1", errors="replace").decode(errors="surrogateescape")


def _file_diff(part: str) -> FileDiff:
    head, marker, body = part.partition("\n@@ ")
    names, *headers = head.removesuffix("\n").split("\n")
    if moved := re.search(r"(?m)^(?:rename|copy) to (.*)", head):
        path = unquote_path(moved[1])
    else:
        # The two names are equally long. unidiff splits them at " b/", which a path may hold.
        path = unquote_path(names[len(names) // 2 + 1 :]).removeprefix("b/")
    return FileDiff(path, headers, _hunks(marker + body))


def _hunks(text: str) -> list[Hunk]:
    try:
        hunks = PatchSet(f"--- old\n+++ new{text}")[0]
    except UnidiffParseError:
        return []
    return [
        Hunk(
            header,
            [
                DiffLine(
                    x.line_type, x.value.removesuffix("\n"), x.source_line_no, x.target_line_no
                )
                for x in hunk
                if x.line_type
            ],
        )
        for header, hunk in zip(re.findall(r"(?m)^@@ .*", text), hunks, strict=False)
    ]
