"""Complete a logged failure from the source: its statement, and which assertion that is."""

from dataclasses import replace

from triage.base.git import Repository
from triage.ingest.logs.model import Failure
from triage.ingest.source.sites import site_at


class StatementFinder:
    """Reads failing statements at CI's commit, or at `HEAD` if the repository lacks that."""

    def __init__(self, repository: Repository, commit: str | None) -> None:
        resolved = repository.resolve(commit) if commit else None
        self._is_exact = resolved is not None
        self._snapshot = repository.at(resolved or "HEAD")

    def complete(self, failure: Failure) -> tuple[Failure, tuple[int, int] | None]:
        """Return the failure with its statement, and its place as (n, of so many assertions)."""
        source = self._snapshot.read(failure.file) if failure.file else None
        if source is None or not failure.file or not failure.line:
            return failure, None
        shown = source.split("\n")[failure.line - 1 : failure.line]
        agrees = [line.strip() for line in shown] == [failure.statement]
        # Even at CI's commit, a log that quotes another statement ran other code.
        if not (agrees if failure.statement else self._is_exact):
            return failure, None
        site = site_at(source, failure.file, failure.line)
        if site is None:
            return failure, None
        return replace(failure, statement=failure.statement or site.statement), site.assertion
