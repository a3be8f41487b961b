"""The patch that a recipe proposes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    """A change that might fix a test. It counts only once the gate has passed it."""

    # A commit subject: imperative, under 72 characters.
    title: str
    # One or two sentences of Markdown that say what changes, and claim nothing unmeasured.
    summary: str
    # The new text of each changed file, starting from `case.main`.
    files: dict[str, str]
