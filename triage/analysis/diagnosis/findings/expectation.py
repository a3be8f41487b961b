"""An expected value that is out of date."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from triage.base.git import Snapshot

RefreshKind = Literal["snapshot", "golden-file", "benchmark", "literal"]


@dataclass(frozen=True)
class TextEdit:
    """`text` takes the place of the characters from `start` up to `end`."""

    file: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Refresh:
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
        """The new text of each file that holds an outdated value."""
        return apply_edits(self.edits, main)


def apply_edits(edits: Iterable[TextEdit], snapshot: Snapshot) -> dict[str, str]:
    files: dict[str, str] = {}
    for edit in sorted(edits, key=lambda edit: edit.start, reverse=True):
        text = files.get(edit.file, snapshot.read(edit.file) or "")
        files[edit.file] = text[: edit.start] + edit.text + text[edit.end :]
    return files
