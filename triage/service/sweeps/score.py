"""Score how much it is worth to investigate a test next."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta

from triage.analysis.facts.hardware import families_needed, missing_ci_platform
from triage.analysis.facts.results import Request
from triage.base.clock import now
from triage.base.devices import Family
from triage.base.text import count
from triage.ingest.issues.model import DisabledTest
from triage.store.tables.sweeps import SeenIssueRow

# GitHub keeps a log for this long at most.
RETENTION = timedelta(days=90)
LATELY = timedelta(days=7)


@dataclass(frozen=True)
class Score:
    """Points, and the reasons for them."""

    points: int
    reasons: tuple[str, ...]


def score_of(
    test: DisabledTest,
    issue: SeenIssueRow,
    siblings: int,
    families: Collection[Family],
    retries: int,
) -> Score:
    """Score a test. `siblings` counts the issue's other tests; `families` are the runners'."""
    parts = [_runner(test, families), *_evidence(issue), *_reach(test, siblings)]
    if retries:
        parts.append((-20 * retries, f"tried {count(retries + 1, 'time')}"))
    return Score(sum(points for points, _ in parts), tuple(why for _, why in parts if why))


def _runner(test: DisabledTest, families: Collection[Family]) -> tuple[int, str]:
    """Score having a runner. It outweighs all else, since without one nothing can be learnt."""
    request = Request("", (), "", test=test)
    needed = families_needed(request) or ("cpu",)
    missing = None if set(needed) & set(families) else " or ".join(needed)
    missing = missing or missing_ci_platform(request, set(families))
    return (0, f"no {missing} runner") if missing else (200, "")


def _evidence(issue: SeenIssueRow) -> Iterator[tuple[int, str]]:
    if issue.log_at and (age := now() - issue.log_at) < RETENTION:
        days = count(max(age.days, 0), "day")
        yield (60 if age < LATELY else 40), f"a log {days} old" if age.days > 0 else "a new log"
    if issue.has_traceback:
        yield 20, "a traceback"
    if issue.failures:
        yield min(2 * issue.failures, 20), count(issue.failures, "failure")


def _reach(test: DisabledTest, siblings: int) -> Iterator[tuple[int, str]]:
    if test.platforms:
        yield min(5 * len(test.platforms), 15), "off on " + ", ".join(test.platforms)
    else:
        yield 15, "off everywhere"
    if siblings:
        yield min(2 * siblings, 10), f"one of {siblings + 1} tests"
