"""The gate's static checks, which judge a patch by reading it."""

from collections.abc import Sequence

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.checks import Check, Submission
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.gate.static.cleanliness import check_cleanliness
from triage.analysis.gate.static.parsed_patch import ParsedPatch
from triage.analysis.gate.static.weakening import check_weakening, rewritten_assertions
from triage.analysis.gate.static.weakening.rewritten_tests import rewrites_in
from triage.analysis.gate.static.words import check_words
from triage.base.git import Snapshot


def weakens_nothing(
    case: Case, cause: Cause | None, policy: GatePolicy, submission: Submission, patched: Snapshot
) -> Check:
    """Check that the patch does not hide the failure by making a test ask for less."""
    return check_weakening(ParsedPatch(case, cause, policy, submission, patched))


def rewrites_an_assertion(
    case: Case, cause: Cause | None, policy: GatePolicy, submission: Submission, patched: Snapshot
) -> bool:
    """Return whether the patch changes the text of any test's assertion."""
    patch = ParsedPatch(case, cause, policy, submission, patched)
    return bool(rewritten_assertions(rewrites_in(patch)))


def check_words_and_cleanliness(
    case: Case,
    cause: Cause | None,
    policy: GatePolicy,
    submission: Submission,
    patched: Snapshot,
    measured: Sequence[str],
) -> list[Check]:
    """Check that the patch's comments and description are true, and that it is small and clean.

    `measured` holds the sentences in which the other checks reported their numbers.
    """
    patch = ParsedPatch(case, cause, policy, submission, patched)
    return [check_words(patch, measured), check_cleanliness(patch)]
