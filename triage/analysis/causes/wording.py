"""The record of a cause's wording, and the sentences that several causes share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from triage.analysis.diagnosis.cause import Cause
from triage.base.document import code
from triage.base.text import count

GENERAL_ADVICE = "Start from the command below."


@dataclass(frozen=True, kw_only=True)
class Wording:
    """What reports and the dashboard say of a cause. It claims only what the runs showed."""

    # Completes "Cause: ...".
    name: str
    # The dashboard's short heading.
    label: str
    explanation: Callable[[Cause], str]
    # The next step for a person, where there is no patch.
    advice: Callable[[Cause], str] = lambda cause: GENERAL_ADVICE
    # Entries for the report's list of what is still unknown.
    open_questions: Callable[[Cause], Iterable[str]] = lambda cause: ()
    # The variables and options that `explanation` covers. The report names any others.
    settings_covered: Callable[[Cause], tuple[str, ...]] = lambda cause: ()


def explain_contrast(cause: Cause) -> str:
    """Say under which conditions the test fails, and under which it does not."""
    assert cause.control is not None
    other = "passes" if cause.control.always_passed else "fails less often"
    return f"It fails {cause.failing.arm.label}, and {other} {cause.control.arm.label}."


def explain_rate(cause: Cause) -> str:
    """Say how often the test fails, where no condition was found that turns the failure off."""
    if cause.again and cause.stopped:
        return (
            f"It failed {cause.failing.failed} of {count(len(cause.failing.runs), 'run')}, and "
            f"then none of {len(cause.again.runs)} under the same conditions. So it stopped by "
            "itself, and the passes say nothing of a cause or a commit."
        )
    how = "every time" if cause.failing.always_failed else "some of the time"
    rounding = f" {cause.rounding.sentence}" if cause.rounding else ""
    return f"It fails {how} when run {cause.failing.arm.label}.{rounding}"


def commit_of(cause: Cause) -> str:
    """Name the culprit commit, with its subject."""
    assert cause.culprit is not None
    return f"{code(cause.culprit.commit[:10])} ({code(cause.culprit.subject[:100])})"


def suspect_change(cause: Cause) -> str:
    """Name the change to the product that may have turned the failure on."""
    return commit_of(cause) if cause.culprit else "the change to the product"
