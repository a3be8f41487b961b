"""Line coverage, as the probe's `lines` instrument reports it."""

from dataclasses import dataclass, field

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.applied_patch import AppliedPatch, failing_conditions
from triage.analysis.jobs.trials import Conditions, Trial

Lines = dict[str, frozenset[int]]
TRACED = "with the patch, traced"


@dataclass(frozen=True)
class LineCoverage:
    """The lines that one run executed."""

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
    def of(cls, trial: Trial) -> "LineCoverage":
        return trial.reported("lines", cls) or cls()


def touches(lines: Lines, file: str, first: int, last: int) -> bool:
    """Return whether any line of `file` from `first` to `last` is among `lines`."""
    return not lines.get(file, frozenset()).isdisjoint(range(first, last + 1))


def traced(conditions: Conditions) -> Conditions:
    """Return the conditions with line tracing turned on for the target test."""
    return conditions.with_instrument("lines", target=True)


def traced_where_it_failed(change: AppliedPatch, cause: Cause) -> Conditions:
    """Return the patched run that several checks share. It also watches for the changed lines."""
    conditions = change.applied(failing_conditions(cause))
    return conditions.with_instrument("lines", target=True, watch=change.watch)
