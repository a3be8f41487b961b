"""Experiments on the time limits of Hypothesis."""

import re
from collections.abc import Iterator

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.clues import clues, failure_text
from triage.analysis.diagnosis.timing.settings import Pair, Setting
from triage.analysis.jobs.trials import Conditions

_LIFTED = Setting("with Hypothesis's time limits lifted", "deadlines")
_USUAL_DEADLINE = 0.2


def pairs(case: Case, conditions: Conditions) -> Iterator[Pair]:
    # First as it is, since a delay that we add would outlast a patch that makes the code faster.
    if clues(case) & {"deadline", "slow data", "unreliable"}:
        yield Pair(Setting("under Hypothesis's time limits"), _LIFTED)
    if "deadline" in clues(case):
        logged = re.findall(r"(?:took|deadline of) (\d{1,6}(?:\.\d+)?) ?ms", failure_text(case))
        # Hypothesis lets an example's first call take a quarter longer.
        seconds = 1.3 * max((float(each) / 1000 for each in logged), default=_USUAL_DEADLINE)
        options = {"slow": "example", "seconds": round(seconds, 3)}
        yield Pair(Setting("when its first example is slow", "deadlines", options), _LIFTED)
    if "slow data" in clues(case):
        options = {"slow": "draws", "seconds": 1.0}
        yield Pair(Setting("when its data is slow to generate", "deadlines", options), _LIFTED)
