"""What a check of the installation found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from triage.base.errors import TriageError

# "unknown" is for what cannot be learnt without writing, or until another fault is mended.
State = Literal["ok", "unknown", "warning", "broken"]


@dataclass(frozen=True)
class Finding:
    name: str
    state: State
    # For all but "ok": the cause, then the remedy.
    detail: str


Verdict = tuple[State, str]


def checked(name: str, check: Callable[[], Verdict | Iterable[Verdict]]) -> list[Finding]:
    """Whatever a check raises is its finding, so that one fault never hides the others."""
    findings: list[Finding] = []
    try:
        found = check()
        verdicts: Iterable[Verdict] = [found] if isinstance(found, tuple) else found
        for verdict in verdicts:
            findings.append(Finding(name, *verdict))
    except TriageError as error:
        findings.append(Finding(name, "broken", str(error)))
    except Exception as error:
        # Its text may quote a secret.
        said = f"the check itself failed with {type(error).__name__}; please report this"
        findings.append(Finding(name, "broken", said))
    return findings
