"""The changes of state that a run saw, ranked by how likely each is to decide the test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from triage.analysis.diagnosis.findings import Leak
from triage.analysis.jobs.trials import RecordedError, Trial

# The probe's highest rank: the project's own objects, and settings of the whole process.
_LIKELY = 2
# For state that code uses without naming it: words of its description, and of the failure.
_CLUES = {
    "a socket": r"Address already in use|Connection|Errno 98",
    "a thread": r"active_count|threading\.enumerate",
    "asyncio's": r"(?i)event.loop",
    "the working folder": r"No such file|FileNotFound|getcwd|\.cwd\(",
    "the calls recorded": r"called|call_count|call_args|_calls|assert_any_call",
    "(used up)": r"StopIteration|StopAsyncIteration",
    "logg": r"caplog|[aA]ssertLogs",
    "warning": r"Warning|WARN|[wW]arns",
}


@dataclass(frozen=True)
class Suspect:
    """One change, as the probe reports it."""

    id: str
    leak: Leak
    # Which of the earlier tests made it.
    step: int = 0
    rank: int = 0
    # How much of the path to it the test's code uses, from 0 to 2.
    closeness: int = 0
    # 1 if the failure names it, 2 if it is the failure that such state gives. Not the probe's.
    mentioned: int = 0

    @property
    def is_indicated(self) -> bool:
        """Whether anything points at it. A setting of the process acts without being named."""
        is_setting = self.rank == _LIKELY and not (self.leak.file or self.leak.shared_by)
        return is_setting or bool(self.mentioned or (self.closeness and self.rank))

    @property
    def score(self) -> int:
        return 3 * (self.rank + self.closeness) + 4 * self.mentioned


def ranked_suspects(trial: Trial, errors: Sequence[RecordedError]) -> list[Suspect]:
    """Return the changes that the run saw, the likeliest first. `errors` are the test's failure."""
    failure = "\n".join(
        text or ""
        for error in errors
        for text in (error.exception, error.message, *(frame.statement for frame in error.frames))
    )
    seen = trial.reported("state", list[Suspect]) or []
    suspects = [replace(each, mentioned=_mentioned(each.leak, failure)) for each in seen]
    return sorted(suspects, key=lambda each: (-each.score, -each.closeness, -each.step))


def _mentioned(leak: Leak, failure: str) -> int:
    if any(
        words in leak.description and re.search(clue, failure) for words, clue in _CLUES.items()
    ):
        return 2
    name = leak.name.rpartition("/")[2] or leak.path.rpartition(".")[2]
    values = (code.strip("'\"") for code in (*leak.keys, leak.old or "", leak.new or ""))
    telling = [
        value for value in values if len(value) > 2 and value not in ("None", "True", "False")
    ]
    # A path in one of the run's own folders is no literal, and stands in the description only.
    paths = re.findall(r"'<\w+>/([^']+)'", leak.description)
    words = filter(None, (name, *telling, *paths))
    return int(any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", failure) for word in words))
