"""The progress lines that a test framework prints as each test runs, in a common form."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from triage.ingest.logs.text.lines import LineRange

Outcome = Literal["passed", "failed", "rerun", "other"]

_WORDS: dict[Outcome, str] = {
    "passed": "PASSED|ok|succeeded",
    "failed": "FAILED|FAIL|ERROR|SUBFAILED|SUBFAIL",
    "rerun": "RERUN|failed|errored",
    "other": "SKIPPED|XFAIL|XPASS|SUBPASSED|SUBPASS|SUBSKIPPED|SUBSKIP"
    "|skipped|skip|expected failure|unexpected success",
}
OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words.split("|")}


class ProgressEntry(NamedTuple):
    """One run of one test. `outcome` is None if the log shows it starting and never ending."""

    test: str
    outcome: Outcome | None
    worker: str | None
    # Where it starts in the text of its line range.
    offset: int
    # pytest's ERROR, which follows the same run's PASSED if a fixture's teardown fails.
    is_error: bool = False


def distinct_runs(entries: Iterable[ProgressEntry]) -> list[ProgressEntry]:
    """Return one entry for each run in one process, keeping the repeats of a test.

    Subtests, retries and teardown print further lines for a run, which are merged into it.
    """
    runs: list[ProgressEntry] = []
    for entry in entries:
        last = runs[-1] if runs and runs[-1].test == entry.test else None
        if last is None or (last.outcome == "passed" and not entry.is_error):
            runs.append(entry)
        elif last.outcome not in ("failed", "rerun"):
            runs[-1] = entry
    return runs


@dataclass(frozen=True)
class Framework:
    """The parts of a test framework's format that are read only once its session has ended."""

    read_progress: Callable[[LineRange], list[ProgressEntry]]
    # Whether a line is the first after a failure's traceback.
    ends_traceback: Callable[[str], object]


def with_outcomes(
    runs: list[ProgressEntry], text: str, outcome: re.Pattern[str], after_name: bool = False
) -> list[ProgressEntry]:
    """Fill in each missing outcome from the text between its test and the next."""
    for at, run in enumerate(runs):
        if run.outcome is None:
            end = runs[at + 1].offset if at + 1 < len(runs) else len(text)
            start = run.offset + (len(run.test) if after_name else 1)
            if found := outcome.search(text, start, end):
                runs[at] = run._replace(outcome=OUTCOMES[found[found.lastindex or 0]])
    return runs
