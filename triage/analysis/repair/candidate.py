"""The patch that a recipe proposes."""

from dataclasses import dataclass
from enum import IntEnum


class Preference(IntEnum):
    """How welcome a kind of repair is, counted in the changed lines that it is worth."""

    # It works around the cause, or leaves other tests exposed to it.
    LAST_RESORT = -12
    # It is right, but not where a maintainer would look first.
    INDIRECT = -4
    USUAL = 0
    # It changes the very statement or declaration that is at fault.
    AT_THE_CAUSE = 4
    # It uses the means that the project has for this purpose, such as its own reset.
    PROJECTS_OWN = 6


@dataclass(frozen=True)
class Candidate:
    """A change that might fix a test. It counts only once the gate has passed it."""

    # A commit subject: imperative, under 72 characters.
    title: str
    # One or two sentences of Markdown that say what changes, and claim nothing unmeasured.
    summary: str
    # The new text of each changed or added file, starting from `case.main`.
    files: dict[str, str]
    # What the diff cannot show. Any number on the scale of `Preference` will do.
    preference: float = Preference.USUAL
    # It rests on the recipe's own runs or measurements, so a trial run would add nothing.
    measured: bool = False
    # The call that it adds, where other candidates add the same call in other places.
    call: str = ""
