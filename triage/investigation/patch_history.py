"""What a review has established must outlast a new round of the investigation."""

import re

from sqlalchemy import select

from triage.analysis.facts.results import PatchAttempt
from triage.analysis.gate.checks import Check
from triage.base.codec import load
from triage.investigation.context import StepContext
from triage.store.database import read_session
from triage.store.tables.investigations import PatchRow

HOLDS_ON_A_RERUN = "holds on a rerun"
# What changes in a patch when main changes elsewhere in its files.
_PLACES = re.compile(r"^(?:index |@@ ).*\n", re.MULTILINE)


def _attempts(context: StepContext) -> list[PatchAttempt]:
    """Of all rounds, newest first."""
    own = select(PatchRow.attempt).filter_by(investigation_id=context.id)
    with read_session(context.database) as session:
        return [
            load(PatchAttempt, each) for each in session.scalars(own.order_by(PatchRow.id.desc()))
        ]


def reviewed_patch(context: StepContext) -> PatchAttempt | None:
    """The last proved patch, if reviewers had a hand in it. A recipe would undo their work."""
    last = next((attempt for attempt in _attempts(context) if attempt.accepted), None)
    usable = last and last.iteration and not last.is_skip and not context.unsafe
    return last.unjudged() if last and usable else None


def refutation_of(context: StepContext, patch: str) -> tuple[Check, ...]:
    """The gate replays its stored runs, so by itself it would pass a refuted patch again."""
    same = (a for a in _attempts(context) if _PLACES.sub("", a.patch) == _PLACES.sub("", patch))
    verdicts = (attempt.judgement for attempt in same if attempt.judgement)
    return tuple(c for v in verdicts for c in v.checks if c.name == HOLDS_ON_A_RERUN)[:1]
