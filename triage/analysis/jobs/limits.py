"""How a run that met a limit on memory, processes or disk is recorded: as a trial's problem."""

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
    """Completes the words "the run ..."."""
    return f"met the limit of {amount:,} {_WORDS[setting]} (raise limits.{setting} in triage.toml)"


def limit_in(problem: str | None) -> str | None:
    """The words of `met_limit`, if the problem is such a one."""
    found = _PROBLEM.search(problem or "")
    return found[0] if found else None


def limits_met(tallies: Iterable[Tally]) -> list[str]:
    return list(dict.fromkeys(filter(None, (limit_in(tally.problem) for tally in tallies))))
