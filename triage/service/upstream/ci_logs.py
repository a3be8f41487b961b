"""Read finished CI jobs' logs and reports, for their failures and our tests' outcomes.

A green job alone does not show that a test ran.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from triage.base.errors import InputError
from triage.base.pytest_ids import name_in
from triage.github.actions import WorkflowJob
from triage.github.errors import OutageError, UnavailableError
from triage.ingest.evidence.fetcher import LogFetcher
from triage.ingest.logs.exceptions.paths import ends_with
from triage.ingest.logs.formats.pytest_output import pytest_progress
from triage.ingest.logs.formats.unittest_output import unittest_progress
from triage.ingest.logs.model import Failure
from triage.ingest.logs.reader import read_log
from triage.ingest.logs.text.files import LogFile, line_blocks, open_logs
from triage.ingest.logs.text.lines import LineRange

MOST_REPORTS = 3
# The log names the test but gives no outcome, as PyTorch's does for a file that passes.
LISTED = "listed"
# Weakest first: a test that failed once and then passed is still flaky.
_RANKS = (LISTED, "skipped", "passed", "failed")
_STEPS = {"passed": "passed", "failed": "failed", "rerun": "failed", "other": "skipped"}
_XML = re.compile(rb"\s*(?:<\?xml|<testsuite)")


@dataclass
class CiLogs:
    """Fetches and parses CI logs during one reading of a pull request's CI."""

    fetcher: LogFetcher
    # The jobs whose logs were asked for.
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
        found = outcomes_in(log, tests) if log else {}
        if LISTED in found.values() or not found:
            for report in self._reports(job):
                for test, outcome in outcomes_in(report, tests).items():
                    found[test] = _strongest(found.get(test, LISTED), outcome)
        # Without -v, only a failure is on record.
        for failure in (self.failures(job) or ()) if found else ():
            found |= {test: "failed" for test in tests if same_test(failure.test or "", test)}
        return {test: outcome for test, outcome in found.items() if outcome != LISTED}

    def _log(self, job: WorkflowJob) -> Path | None:
        self.read.add(job.id)
        with suppress(UnavailableError):
            return self.fetcher.log(job.id, job)
        if url := self.fetcher.stores.raw_log_url(job.id):
            with suppress(UnavailableError, OutageError):
                return self.fetcher.raw_log(job.id, url)
        self.missing.add(job.id)
        return None

    def _reports(self, job: WorkflowJob) -> Iterator[Path]:
        """Yield the reports that name the job. A run's other artifacts come from other machines."""
        urls = []
        with suppress(UnavailableError):
            urls = [
                artifact.path
                for artifact in self.fetcher.artifacts(job.run)
                if re.search(rf"(?<!\d){job.id}(?!\d)", artifact.name) and not artifact.expired
            ]
        for url in urls[:MOST_REPORTS] or filter(None, [self.fetcher.stores.artifact_url(job)]):
            with suppress(UnavailableError, OutageError):
                yield self.fetcher.report(url)


def same_test(logged: str, test: str) -> bool:
    """Whether a logged id names the test. Logs drop folders, and unittest gives a module."""
    (place, _, name), (file, _, wanted) = logged.partition("::"), test.partition("::")
    if not name or name != wanted:
        return logged == test
    if place == "__main__":
        return True
    path = place if place.endswith(".py") else place.replace(".", "/") + ".py"
    return ends_with(path, file) or ends_with(file, path)


def _strongest(*outcomes: str) -> str:
    """Return the outcome that outranks the others."""
    return max(outcomes, key=_RANKS.index)


def outcomes_in(path: Path, tests: Collection[str]) -> dict[str, str]:
    """Return "passed", "failed", "skipped" or LISTED for each node id that the file has."""
    found: dict[str, str] = {}
    try:
        for document in open_logs(path):
            read = _in_report if _XML.match(document.head) else _in_log
            for logged, outcome in read(document, tests):
                for test in (test for test in tests if same_test(logged, test)):
                    found[test] = _strongest(found.get(test, LISTED), outcome)
    except InputError:
        return {}
    return found


def _in_log(document: LogFile, tests: Collection[str]) -> Iterator[tuple[str, str]]:
    for block in line_blocks(document.chunks):
        lines = LineRange(1, ((block, 0, len(block)),))
        named = [test for test in tests if lines.contains(name_in(test))]
        yield from ((test, LISTED) for test in named)
        for step in (*pytest_progress(lines), *unittest_progress(lines)) if named else ():
            yield step.test, _STEPS.get(step.outcome or "", LISTED)


def _in_report(document: LogFile, tests: Collection[str]) -> Iterator[tuple[str, str]]:
    parser: XMLPullParser[Element] = XMLPullParser(["end"])
    names = {name_in(test) for test in tests}
    with suppress(ParseError):
        for chunk in document.chunks:
            parser.feed(chunk)
            for *_, case in parser.read_events():
                if isinstance(case, Element) and case.tag == "testcase":
                    if case.get("name") in names:
                        yield _node_id(case), _outcome(case)
                    case.clear()


def _node_id(case: Element) -> str:
    parts = case.get("classname", "").split(".")
    suites = next((at for at, part in enumerate(parts) if part[:1].isupper()), len(parts))
    place = ".".join(parts[:suites]) or case.get("file") or "__main__"
    return "::".join([place, *parts[suites:], case.get("name", "")])


def _outcome(case: Element) -> str:
    tags = {child.tag for child in case}
    if any(re.search("failure|error|rerun", tag, re.IGNORECASE) for tag in tags):
        return "failed"
    return "skipped" if "skipped" in tags else "passed"
