"""Words are true: what comments, commit messages and the pull request cite is there."""

from collections.abc import Sequence

from triage.proof.checks import Check
from triage.proof.reading.change import Change

NAME = "words are true"


def check_words(change: Change, measured: Sequence[str]) -> Check:
    return Check(NAME, None, "Its words were not checked.")
