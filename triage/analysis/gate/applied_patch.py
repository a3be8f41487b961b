"""A patch that applies, as the checks that run things see it."""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.jobs.trials import Conditions
from triage.base.git import Snapshot
from triage.ingest.source.pytest_config import is_product
from triage.ingest.source.sites import Site, site_at
from triage.ingest.source.source_file import split_lines


@dataclass(frozen=True)
class AppliedPatch:
    case: Case
    patch: str
    patched: Snapshot

    @cached_property
    def main(self) -> Snapshot:
        return self.case.main

    @cached_property
    def files(self) -> list[str]:
        return self.case.scratch.changed_files(self.main, self.patched)

    @cached_property
    def _spans(self) -> dict[str, list[range]]:
        """For each Python file, the new lines of each edit; a removal leaves an empty range."""
        found = {}
        for file in self.files:
            if file.endswith(".py"):
                old, new = (
                    split_lines(side.read(file) or "") for side in (self.main, self.patched)
                )
                edits = SequenceMatcher(None, old, new).get_opcodes()
                found[file] = [range(a + 1, b + 1) for tag, _, _, a, b in edits if tag != "equal"]
        return found

    @cached_property
    def new_lines(self) -> dict[str, list[int]]:
        return {file: [n for span in spans for n in span] for file, spans in self._spans.items()}

    @cached_property
    def watch(self) -> dict[str, list[int]]:
        """For the `lines` instrument: the new lines, those beside a removal, and other files."""
        lines = {
            file: [n for span in spans for n in span or (span.start - 1, span.start)]
            for file, spans in self._spans.items()
        }
        return {file: lines.get(file, []) for file in self.files}

    def is_product(self, path: str) -> bool:
        return is_product(path, self.main)

    def applied(self, conditions: Conditions) -> Conditions:
        """The same conditions on main with the patch, and with no skip lifted for it."""
        return replace(conditions, commit=self.case.plain.commit, patches=(self.patch,), lift=())

    def part(self, files: list[str]) -> str:
        """The patch cut down to these files."""
        texts = {file: text for file in files if (text := self.patched.read(file)) is not None}
        scratch = self.case.scratch
        return scratch.diff(self.main, scratch.with_files(self.main, texts))


def failing_sites(change: AppliedPatch, cause: Cause) -> list[Site]:
    """The test's own statement on the way to the failure, and the failing one in a helper."""
    sites = change.case.sites
    if sites:
        return list(dict.fromkeys([sites[0], sites[-1]]))
    errors = cause.failing.failure.errors if cause.failing.failure else ()
    if not errors or cause.failing.arm.conditions.commit != change.case.plain.commit:
        return []
    file = cause.failing.arm.conditions.target.partition("::")[0]
    source = change.main.read(file) or ""
    found = (site_at(source, file, frame.line) for frame in errors[0].frames if frame.file == file)
    return [site for site in found if site]
