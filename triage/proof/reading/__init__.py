"""The gate's checks that read a patch."""

from collections.abc import Sequence

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.git import Snapshot
from triage.proof.checks import Check, Submission
from triage.proof.reading.change import Change
from triage.proof.reading.clean import check_cleanliness
from triage.proof.reading.weakening import check_weakening
from triage.proof.reading.words import check_words

__all__ = ["read_checks", "weakens_nothing"]


def weakens_nothing(
    case: Case, cause: Cause | None, submission: Submission, patched: Snapshot
) -> Check:
    return check_weakening(Change(case, cause, submission, patched))


def read_checks(
    case: Case,
    cause: Cause | None,
    submission: Submission,
    patched: Snapshot,
    measured: Sequence[str],
) -> list[Check]:
    """Whether its words are true, and whether it is small and clean."""
    change = Change(case, cause, submission, patched)
    return [check_words(change, measured), check_cleanliness(change)]
