"""The gate's checks that read a patch."""

from collections.abc import Sequence

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.checks import Check, Submission
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.gate.static.cleanliness import check_cleanliness
from triage.analysis.gate.static.parsed_patch import ParsedPatch
from triage.analysis.gate.static.weakening import check_weakening
from triage.analysis.gate.static.words import check_words
from triage.base.git import Snapshot


def weakens_nothing(
    case: Case, cause: Cause | None, policy: GatePolicy, submission: Submission, patched: Snapshot
) -> Check:
    return check_weakening(ParsedPatch(case, cause, policy, submission, patched))


def check_words_and_cleanliness(
    case: Case,
    cause: Cause | None,
    policy: GatePolicy,
    submission: Submission,
    patched: Snapshot,
    measured: Sequence[str],
) -> list[Check]:
    """Whether its words are true, and whether it is small and clean."""
    change = ParsedPatch(case, cause, policy, submission, patched)
    return [check_words(change, measured), check_cleanliness(change)]
