"""A patch that applies, as the checks that run things see it."""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from posixpath import basename

from triage.case import Case
from triage.git import Snapshot
from triage.jobs.trials import Conditions

_TEST_FILE = re.compile(r"(test.*|.*_tests?)\.py")
_TEST_SUPPORT = re.compile(r"(^|/)(tests?|testing)/|(^|/)conftest\.py$")


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(basename(path)))


def is_product(path: str) -> bool:
    """Python code that is tested, as opposed to tests, their helpers and their data."""
    return path.endswith(".py") and not (is_test_file(path) or _TEST_SUPPORT.search(path))


@dataclass(frozen=True)
class Change:
    case: Case
    patch: str
    patched: Snapshot

    @cached_property
    def main(self) -> Snapshot:
        return self.case.main

    @cached_property
    def files(self) -> list[str]:
        return self.case.drafts.changed_files(self.main, self.patched)

    @cached_property
    def new_lines(self) -> dict[str, list[int]]:
        """For each Python file, the lines that the patch adds or alters."""
        found = {}
        for file in self.files:
            if file.endswith(".py"):
                old, new = (
                    (side.read(file) or "").split("\n") for side in (self.main, self.patched)
                )
                edits = SequenceMatcher(None, old, new).get_opcodes()
                spans = [range(start, end) for tag, _, _, start, end in edits if tag != "equal"]
                found[file] = [index + 1 for span in spans for index in span]
        return found

    def applied(self, conditions: Conditions) -> Conditions:
        """The same conditions on main with the patch, and with no skip lifted for it."""
        return replace(conditions, commit=self.case.plain.commit, patches=(self.patch,), lift=())

    def part(self, files: list[str]) -> str:
        """The patch cut down to these files."""
        texts = {file: text for file in files if (text := self.patched.read(file)) is not None}
        drafts = self.case.drafts
        return drafts.diff(self.main, drafts.with_files(self.main, texts))
