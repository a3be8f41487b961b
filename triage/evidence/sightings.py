"""What one log shows of one test."""

from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path

from triage.issues.model import DisabledTest
from triage.logs.model import Environment, Failure
from triage.logs.reader import LogReport, read_log


@dataclass(frozen=True)
class Sighting:
    # What the log held, in words.
    found: str
    failure: Failure | None = None
    # None unless the log shows that the test, or at least its file, ran there.
    environment: Environment | None = None
    ran_before: tuple[str, ...] | None = None


def sight(path: Path, test: DisabledTest) -> Sighting:
    report = _report(path)
    if failure := report.failure_of(test.name, test.suite):
        found = "the test failing" + (", then passing on a retry" if failure.flaky else "")
        before = report.ran_before(failure)
        return Sighting(
            found, failure, report.environment, None if before is None else tuple(before)
        )
    count = len(report.failures)
    others = f"{count} other failure{'s' * (count != 1)}" if count else "no failure at all"
    if _file_ran(report, test):
        found = f"the test's file ran, but this test did not fail ({others})"
        return Sighting(found, environment=report.environment)
    return Sighting(f"no failure of this test and no sign that its file ran ({others})")


def fill_gaps(known: Environment, other: Environment) -> Environment:
    """`known`, with what it lacks taken from another account of the same job."""
    gaps = [field.name for field in fields(known) if not getattr(known, field.name)]
    return replace(known, **{name: getattr(other, name) for name in gaps})


def _file_ran(report: LogReport, test: DisabledTest) -> bool:
    return any(f.test and f.test.partition("::")[0] == test.file for f in report.failures)


def _report(path: Path) -> LogReport:
    if not path.is_file():
        return read_log(path)
    status = path.stat()
    return _parsed(path.resolve(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=64)
def _parsed(path: Path, size: int, modified: int) -> LogReport:
    """An issue can name dozens of tests, and all of them are looked up in the same logs."""
    return read_log(path)
