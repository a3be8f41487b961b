"""One attempt at a repair, over any number of files."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from triage.git import Snapshot
from triage.repair.candidate import Candidate
from triage.repair.editing.edit import Edit
from triage.source.locate import definition_of
from triage.source.parsed import CannotEdit, Source
from triage.source.syntax import Function

LONGEST_TITLE = 71

_parsed = lru_cache(maxsize=8)(Source)


class Draft:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._edits: dict[str, Edit] = {}

    def edit(self, path: str) -> Edit:
        if path not in self._edits:
            text = self.snapshot.read(path)
            if text is None:
                raise CannotEdit(f"{path} is not in the repository")
            self._edits[path] = Edit(self.snapshot, _parsed(path, text))
        return self._edits[path]

    def test(self, node_id: str) -> tuple[Edit, Function]:
        """The function that a test, generated or not, is made from."""
        definition = definition_of(self.snapshot, node_id)
        if definition is None:
            raise CannotEdit(f"the definition of {node_id} was not found")
        edit = self.edit(definition.file)
        return edit, edit.source.function_at(definition.first_line)

    def files(self) -> dict[str, str]:
        return {path: edit.text() for path, edit in self._edits.items() if edit.has_changes}


# Makes its edits, and answers with the candidate's title and summary.
Change = Callable[[Draft], tuple[str, str]]


def candidates(snapshot: Snapshot, changes: Iterable[Change]) -> Iterator[Candidate]:
    """A candidate for each change that applies and differs from those before it."""
    seen: list[dict[str, str]] = [{}]
    for change in changes:
        draft = Draft(snapshot)
        try:
            title, summary = change(draft)
            files = draft.files()
        except CannotEdit:
            continue
        if files not in seen:
            seen.append(files)
            yield Candidate(fitted(title), summary, files)


def fitted(title: str) -> str:
    """Titles end with the test's name, which is the part to go."""
    shorter = title if len(title) <= LONGEST_TITLE else title.rpartition(" ")[0] + " a test"
    return shorter[:LONGEST_TITLE]
