"""The types that all recipes share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause


@dataclass(frozen=True)
class Candidate:
    """A change that might fix a test. It counts only once the gate has passed it."""

    # A commit subject: imperative, under 72 characters.
    title: str
    # One or two sentences of Markdown that say what changes, and claim nothing unmeasured.
    summary: str
    # The new text of each changed file, starting from `case.main`.
    files: dict[str, str]


# Yields the smallest change first, and nothing where it does not apply.
Recipe = Callable[[Case, Cause], Iterable[Candidate]]
