"""The stored details of an outdated expectation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from triage.base.git import Snapshot

RefreshKind = Literal["snapshot", "golden-file", "benchmark", "literal"]


@dataclass(frozen=True)
class TextEdit:
    """Replaces the characters of a file from `start` up to `end` with `text`."""

    file: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Refresh:
    """The edits that bring a test's expected values up to date."""

    # The kind, and the old and new value in short, of the first outdated value.
    kind: RefreshKind
    old: str
    new: str
    # Against main, in order. With all of them the test passes.
    edits: tuple[TextEdit, ...]
    # Plain text: what is out of date, and the size of the change.
    sentence: str
    # Plain text: why it must wait for a maintainer.
    held: str | None = None
    # How many values are out of date.
    count: int = 1
    # The keys of the trials behind it.
    runs: tuple[str, ...] = ()

    def files(self, main: Snapshot) -> dict[str, str]:
        """Return the new text of each file that holds an outdated value."""
        return apply_edits(self.edits, main)


def apply_edits(edits: Iterable[TextEdit], snapshot: Snapshot) -> dict[str, str]:
    """Return the new text of each edited file."""
    files: dict[str, str] = {}
    for edit in sorted(edits, key=lambda edit: edit.start, reverse=True):
        text = files.get(edit.file, snapshot.read(edit.file) or "")
        files[edit.file] = text[: edit.start] + edit.text + text[edit.end :]
    return files
