"""Fetch finished CI jobs' logs and reports, for their failures and our tests' outcomes."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from triage.base.errors import InputError
from triage.github.actions import WorkflowJob
from triage.github.errors import OutageError, UnavailableError
from triage.ingest.evidence.fetcher import LogFetcher
from triage.ingest.logs.model import Failure
from triage.ingest.logs.reader import read_log
from triage.service.upstream.ci_outcomes import LISTED, outcomes_in, same_test, strongest

MOST_REPORTS = 3


@dataclass
class CiLogs:
    """Fetches and parses CI logs during one reading of a pull request's CI."""

    archive: LogFetcher
    # How many logs were asked for.
    read: set[int] = field(default_factory=set)
    # Those of them that GitHub did not give.
    missing: set[int] = field(default_factory=set)
    _failures: dict[int, tuple[Failure, ...] | None] = field(default_factory=dict)

    def failures(self, job: WorkflowJob) -> tuple[Failure, ...] | None:
        """Return a job's failures, or None if its log cannot be read."""
        if job.id not in self._failures:
            self._failures[job.id] = None
            if log := self._log(job):
                with suppress(InputError):
                    self._failures[job.id] = read_log(log).failures
        return self._failures[job.id]

    def outcomes(self, job: WorkflowJob, tests: Collection[str]) -> dict[str, str]:
        """Return "passed", "failed" or "skipped" for each test that the job has a record of."""
        log = self._log(job)
        found = _outcomes(log, tests) if log else {}
        if LISTED in found.values() or not found:
            for report in self._reports(job):
                for test, outcome in _outcomes(report, tests).items():
                    found[test] = strongest(found.get(test), outcome) or outcome
        # Without -v, only a failure is on record.
        for failure in (self.failures(job) or ()) if found else ():
            found |= {test: "failed" for test in tests if same_test(failure.test or "", test)}
        return {test: outcome for test, outcome in found.items() if outcome != LISTED}

    def _log(self, job: WorkflowJob) -> Path | None:
        self.read.add(job.id)
        with suppress(UnavailableError):
            return self.archive.log(job.id, job)
        if url := self.archive.stores.raw_log_url(job.id):
            with suppress(UnavailableError, OutageError):
                return self.archive.raw_log(job.id, url)
        self.missing.add(job.id)
        return None

    def _reports(self, job: WorkflowJob) -> Iterator[Path]:
        """Yield the reports that name the job. A run's other artifacts come from other machines."""
        urls = []
        with suppress(UnavailableError):
            urls = [
                artifact.path
                for artifact in self.archive.artifacts(job.run)
                if re.search(rf"(?<!\d){job.id}(?!\d)", artifact.name) and not artifact.expired
            ]
        for url in urls[:MOST_REPORTS] or filter(None, [self.archive.stores.artifact_url(job)]):
            with suppress(UnavailableError, OutageError):
                yield self.archive.report(url)


def _outcomes(path: Path, tests: Collection[str]) -> dict[str, str]:
    try:
        return outcomes_in(path, tests)
    except InputError:
        return {}
