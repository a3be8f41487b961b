"""What the probe's `lines` instrument saw."""

from dataclasses import dataclass, field
from typing import TypeVar

from triage.analysis.jobs.trials import Conditions, Trial
from triage.base.codec import load

Seen = TypeVar("Seen")
Lines = dict[str, frozenset[int]]


@dataclass(frozen=True)
class Coverage:
    # By file: what ran while test files were imported, and what ran or raised in the target.
    imported: Lines = field(default_factory=dict)
    ran: Lines = field(default_factory=dict)
    raised: Lines = field(default_factory=dict)
    # The kind of value that each line returned.
    returned: dict[str, dict[int, str]] = field(default_factory=dict)
    # The watched lines and data files that anything used, and the tests that did; "" is an import.
    watched: Lines = field(default_factory=dict)
    reached_by: tuple[str, ...] = ()

    @classmethod
    def of(cls, trial: Trial) -> "Coverage":
        return observed(cls, trial, "lines")


def observed(kind: type[Seen], trial: Trial, instrument: str) -> Seen:
    """An observation comes from code under test, and a malformed one counts as empty."""
    try:
        return load(kind, trial.observations.get(instrument, {}))
    except ValueError:
        return kind()


def touches(lines: Lines, file: str, first: int, last: int) -> bool:
    return not lines.get(file, frozenset()).isdisjoint(range(first, last + 1))


def traced(conditions: Conditions) -> Conditions:
    return conditions.with_instrument("lines", target=True)
