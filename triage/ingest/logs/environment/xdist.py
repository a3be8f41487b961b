"""Work out how many xdist workers ran the tests, and which tests they ran at the same time."""

import re
from collections.abc import Sequence

from triage.ingest.logs.environment.process import Process

MOST_CONCURRENT = 100
_COUNT = re.compile(r"(?:-n|--numprocesses)[ =](?:(\d{1,4})|auto|logical)")
_DISTRIBUTION = re.compile(r"--dist[ =](\w{1,20})")


def worker_count(process: Process, options: Sequence[str]) -> int:
    """Return the number of workers, or 2 if the log shows only that there were some."""
    counts = [int(found[1] or 2) for found in map(_COUNT.fullmatch, options) if found]
    return process.workers or (counts[-1] if counts else 2 * process.names_a_worker)


def distribution_of(process: Process, options: Sequence[str]) -> str | None:
    """Return how the tests were handed out, as `--dist` names it."""
    modes = [found[1] for found in map(_DISTRIBUTION.fullmatch, options) if found]
    return process.distribution or (modes[-1] if modes else None)


def concurrent_tests(finished: Sequence[tuple[str, str]], test: str) -> list[str] | None:
    """Return the other workers' tests, those that ran nearest in time to `test` first.

    `finished` has (worker, test) in the order of the log. A test runs from the end of its
    worker's previous one to its own.
    """
    spans, ends = [], dict[str, int]()
    for end, (worker, name) in enumerate(finished):
        spans.append((worker, name, ends.get(worker, -1), end))
        ends[worker] = end
    own = next((span for span in spans if span[1] == test), None)
    if own is None:
        return None
    others = [span for span in spans if span[0] != own[0] and span[1] != test]
    others.sort(
        key=lambda span: (max(span[2] - own[3], own[2] - span[3], 0), abs(span[3] - own[3]))
    )
    return list(dict.fromkeys(span[1] for span in others))[:MOST_CONCURRENT]
