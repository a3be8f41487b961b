"""Write and recognise the problem of a trial that met a limit on memory, processes or disk."""

import re
from collections.abc import Iterable

from triage.analysis.jobs.arms import Tally

_WORDS = {
    "memory_mib": "MiB of memory",
    "processes": "processes and threads",
    "disk_mib": "MiB of disk",
}
_PROBLEM = re.compile(r"met the limit of [\d,]+ [\w ]+ \(raise limits\.\w+ in triage\.toml\)")


def met_limit(setting: str, amount: int) -> str:
    """Return the problem's text, which completes the words "the run ..."."""
    return f"met the limit of {amount:,} {_WORDS[setting]} (raise limits.{setting} in triage.toml)"


def limit_in(problem: str | None) -> str | None:
    """Return the text of `met_limit` in a problem, if it is there."""
    found = _PROBLEM.search(problem or "")
    return found[0] if found else None


def limits_met(tallies: Iterable[Tally]) -> list[str]:
    """Return the text of each distinct limit that the tallies' runs met."""
    return list(dict.fromkeys(filter(None, (limit_in(tally.problem) for tally in tallies))))
