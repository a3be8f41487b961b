"""Read the failures in test output that was pasted into an issue."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from triage.base.errors import InputError
from triage.ingest.issues.model import DisabledTest
from triage.ingest.logs.exceptions.paths import is_harness, running_test
from triage.ingest.logs.model import Failure
from triage.ingest.logs.reader import read_text
from triage.ingest.logs.report import LogReport

# Python underlines a statement with tildes, but not at the margin.
_FENCE = re.compile(r"```++|^ {0,3}~~~++(?=\w* *$)|</?pre>", re.MULTILINE)
_SIGN_OF_FAILURE = re.compile(
    r"Traceback|FAIL|ERROR|Error|Fatal Python|Exception|REGRESSION|Failed|Timeout|E   |<failure"
    r"|<error|RERUN|most recent call first|Stack of "
)


def pasted_failure(
    body: str, comments: Sequence[str], tests: Sequence[DisabledTest]
) -> Failure | None:
    """Return the failure in the body, else in a comment; never that of another test."""
    for text in (body, *comments):
        unnamed: list[Failure] = []
        for report in pasted_reports(text):
            for test in tests:
                if found := list(filter(has_details, report.failures_of(test.name, test.suite))):
                    return found[0]
            unnamed += [each for each in report.failures if not tests or _lacks_name(each)]
        unnamed = [each for each in unnamed if each.frames or each.exception]
        inside = [each for each in unnamed if _runs_one_of(each, tests)]
        # A comment may paste anything, so its traceback must pass through the test.
        plausible = [each for each in unnamed if text is body and not running_test(each.frames)]
        if found := inside or plausible or ([] if tests else unnamed):
            return found[0]
    return None


def pasted_reports(text: str) -> Iterator[LogReport]:
    """Read each code block and stretch of prose apart, so that a message ends at a fence."""
    line = 0
    for part in _FENCE.split(text):
        if _SIGN_OF_FAILURE.search(part):
            # Past the log reader's limits, the rest of the issue still counts.
            with suppress(InputError):
                yield _counted_from(read_text(part), line)
        line += part.count("\n")


def _counted_from(report: LogReport, line: int) -> LogReport:
    """Shift a report's line numbers by `line`, where its text begins in the issue."""
    origins = {}
    for failure in report.failures:
        shifted = replace(failure, log_line=failure.log_line and failure.log_line + line)
        origins[shifted] = report.job_of(failure)
    return replace(report, failures=tuple(origins), origins=origins)


def has_details(failure: Failure) -> bool:
    """Return whether more is known of a failure than its test's name."""
    return bool(failure.frames or failure.exception or failure.message or failure.kind)


def _lacks_name(failure: Failure) -> bool:
    """Return whether a failure has no full id, as when a generated test shows only its `def`."""
    generated = any(is_harness(frame.file) for frame in failure.frames)
    return failure.test is None or (
        generated and ".py::" in failure.test and failure.test.count("::") == 1
    )


def _runs_one_of(failure: Failure, tests: Sequence[DisabledTest]) -> bool:
    functions = [frame.function or "" for frame in failure.frames]
    stems = tuple(f"{name}_" for name in functions if name.startswith("test"))
    return any(f"{test.name.partition('[')[0]}_".startswith(stems) for test in tests)
