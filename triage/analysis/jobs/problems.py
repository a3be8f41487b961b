"""Write and read the text of a run's problem: the limit that it met, and any remedy."""

import re
from collections.abc import Iterable

from triage.analysis.jobs.arms import Tally

_BEFORE_REMEDY = ". Remedy: "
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


def with_remedy(cause: str, remedy: str) -> str:
    return f"{cause}{_BEFORE_REMEDY}{remedy}"


def cause_and_remedy(problem: str) -> tuple[str, str | None]:
    cause, lead, remedy = problem.rpartition(_BEFORE_REMEDY)
    return (cause, remedy.rstrip(".")) if lead else (problem, None)
