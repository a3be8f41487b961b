"""Patch drafts, in which recipes collect their edits, and the candidates made from them."""

import ast
from collections.abc import Callable, Iterable, Iterator

from triage.analysis.repair.candidate import Candidate, Preference
from triage.analysis.repair.editing.edit import FileEdit
from triage.base.git import Snapshot
from triage.ingest.source.definitions import definition_of
from triage.ingest.source.source_file import CannotEdit, parse_for_editing
from triage.ingest.source.syntax import Function

LONGEST_TITLE = 71


class PatchDraft:
    """The edits of one candidate patch, over any number of files."""

    def __init__(self, snapshot: Snapshot, preference: float = Preference.USUAL) -> None:
        self.snapshot = snapshot
        # A writer may change it, once it knows what it has written.
        self.preference = preference
        self._created: dict[str, str] = {}
        self._edits: dict[str, FileEdit] = {}

    def edit(self, path: str, creating: bool = False) -> FileEdit:
        """Return the edit of a file. Raise `CannotEdit` if it is missing or does not parse."""
        if path not in self._edits:
            text = self.snapshot.read(path)
            if text is None and not creating:
                raise CannotEdit(f"{path} is not in the repository")
            self._edits[path] = FileEdit(self.snapshot, parse_for_editing(path, text or ""))
        return self._edits[path]

    def create(self, path: str, text: str) -> None:
        """Add a file that the repository does not have."""
        if path in self.snapshot.paths:
            raise CannotEdit(f"{path} is in the repository already")
        self._created[path] = text

    def test(self, node_id: str) -> tuple[FileEdit, Function]:
        """Return the edit of a test's file, and the function that the test is made from."""
        definition = definition_of(self.snapshot, node_id)
        if definition is None:
            raise CannotEdit(f"the definition of {node_id} was not found")
        edit = self.edit(definition.file)
        return edit, edit.source.function_at(definition.first_line)

    def files(self) -> dict[str, str]:
        """Return the new text of each changed file."""
        edited = {path: edit.text() for path, edit in self._edits.items() if edit.has_changes}
        return edited | self._created


# Makes its edits in a draft, and returns the candidate's title and summary.
CandidateWriter = Callable[[PatchDraft], tuple[str, str]]


def both_writers(
    first: CandidateWriter, second: CandidateWriter, draft: PatchDraft
) -> tuple[str, str]:
    """Make two writers' edits in one draft, under the title of the first."""
    title, summary = first(draft)
    return title, f"{summary} {second(draft)[1]}"


def stand_in_function(code: str) -> Function:
    """Parse a stand-in for a function that is yet to be written."""
    function = ast.parse(code).body[0]
    assert isinstance(function, Function)
    return function


def candidates(
    snapshot: Snapshot,
    writers: Iterable[CandidateWriter],
    preference: float = Preference.USUAL,
    measured: bool = False,
) -> Iterator[Candidate]:
    """Yield a candidate for each writer that applies and differs from those before it."""
    seen: list[dict[str, str]] = [{}]
    for write in writers:
        draft = PatchDraft(snapshot, preference)
        try:
            title, summary = write(draft)
            files = draft.files()
        except CannotEdit:
            continue
        if files not in seen:
            seen.append(files)
            yield Candidate(fit_title(title), summary, files, draft.preference, measured)


def fit_title(title: str) -> str:
    """Shorten a commit title. It ends with the test's name, which is the part to drop."""
    shorter = title if len(title) <= LONGEST_TITLE else title.rpartition(" ")[0] + " a test"
    return shorter[:LONGEST_TITLE]
