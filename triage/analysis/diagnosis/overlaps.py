"""Ways to overlap a test with another, chosen from what each of them touches.

See the probe's `overlap` instrument for the options.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from math import ceil
from typing import Any, Literal

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.findings import SharedKind
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.failure_matcher import FailureMatcher
from triage.analysis.jobs.trials import Conditions, Trial
from triage.base.text import short_name
from triage.ingest.logs.model import Frame

OVERLAP = "overlap"
MOST_HOLDS = 4
MOST_STOPS = 4
MOST_SCHEDULES = 10
# Tests shorter than this overlap no differently when one starts halfway through the other.
_LEAST_SECONDS_TO_DELAY = 0.05


@dataclass(frozen=True)
class Access:
    """One use of a file, port or database. `frame` is the outermost of the project's code."""

    kind: SharedKind
    name: str
    action: Literal["read", "list", "empty", "write", "remove", "begin", "commit"]
    frame: Frame | None = None

    @property
    def changes(self) -> bool:
        return self.action not in ("read", "list", "begin")

    def is_within(self, names: Sequence[str]) -> bool:
        return f"{self.name}/".startswith(tuple(f"{name}/" for name in names))


@dataclass(frozen=True)
class WorkerReport:
    """What the probe saw of one process: each test's accesses, and where it was held."""

    accesses: dict[str, tuple[Access, ...]] = field(default_factory=dict)
    # As `file:line`, in the order in which they ran.
    held_at: tuple[str, ...] = ()
    held_seconds: float = 0


def reports_of(trial: Trial) -> tuple[WorkerReport, WorkerReport]:
    """Return the reports of the target's process and of the other worker."""
    own, other = (trial.reported(name, WorkerReport) for name in (OVERLAP, "other_worker"))
    return own or WorkerReport(), other or WorkerReport()


def shared_names(own: Sequence[Access], other: Sequence[Access]) -> list[str]:
    """Return what one test changes and the other uses, or a folder that holds it."""
    names = set()
    for first, second in ((own, other), (other, own)):
        used = {place for access in second for place in _with_folders(access.name)}
        changed = {place for a in second if a.changes for place in _with_folders(a.name)}
        exact = {access.name for access in second}
        for access in first:
            # Making a folder harms nothing that is in it, as removing it does.
            reaches = used if access.action == "remove" else exact if access.changes else set()
            if access.name in (changed if access.action == "list" else reaches):
                names.add(access.name)
    return sorted(name for name in names if names.isdisjoint(_with_folders(name)[:-1]))


def _with_folders(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:length]) for length in range(2, len(parts) + 1)]


def in_turn(conditions: Conditions, tests: Sequence[str]) -> Conditions:
    """Run the tests in another process, and the target once that has ended."""
    return conditions.with_instrument(OVERLAP, tests=list(tests), in_turn=True)


def in_turn_label(partner: str) -> str:
    return f"once {short_name(partner)} has ended in another process"


@dataclass(frozen=True)
class Pair:
    """The target and one other test, as a run of one after the other showed them."""

    case: Case
    conditions: Conditions
    partner: str
    trial: Trial

    @classmethod
    def watched(cls, case: Case, conditions: Conditions, partner: str) -> "Pair":
        conditions = conditions.without_instrument(OVERLAP)
        trial = case.trial(in_turn_label(partner), in_turn(conditions, [partner]))
        return cls(case, conditions, partner, trial)

    @property
    def passes(self) -> bool:
        return self.trial.record is not None and self.trial.record.outcome == "passed"

    def seconds(self) -> tuple[float, float]:
        """Return how long the target and the partner take."""
        taken = {record.test: record.seconds for record in self.trial.records}
        return taken.get(self.conditions.target, 0), taken.get(self.partner, 0)

    def accesses(self, names: Sequence[str] | None = None) -> tuple[list[Access], list[Access]]:
        """Return the target's accesses and the partner's, all or only those to `names`."""
        tests = zip(reports_of(self.trial), (self.conditions.target, self.partner), strict=True)
        own, other = (
            [a for a in report.accesses.get(test, ()) if names is None or a.is_within(names)]
            for report, test in tests
        )
        return own, other

    def _arm(self, **options: Any) -> Arm:
        patience = ceil(2 * sum(self.seconds())) + 2
        run = self.conditions.with_instrument(
            OVERLAP, tests=[self.partner], patience=patience, **options
        )
        return Arm(f"while {short_name(self.partner)} runs in another process", run)

    def started_together(self) -> list[Arm]:
        """Start both at once, and then each halfway through the other."""
        own, other = self.seconds()
        halves = (round(own / 2, 2), -round(other / 2, 2))
        delays = [half for half in halves if abs(half) >= _LEAST_SECONDS_TO_DELAY / 2]
        return [self._arm(), *(self._arm(delay=delay) for delay in delays)]

    def held(self) -> list[Arm]:
        """Hold the target at an access to what they share, while the partner runs up to one."""
        names = shared_names(*self.accesses())
        own, other = self.accesses(names)
        if not (own and other):
            return []
        holds, stops = self._holds(own), self._stops(other)
        ranks = sorted(product(range(len(holds)), range(len(stops))), key=sum)
        # With the whole of the partner first, they would run one after the other.
        plans = [(holds[h], stops[s]) for h, s in ranks if (holds[h], stops[s]) != (0, None)]
        return [
            self._arm(shared=names, hold=hold, until=until)
            for hold, until in plans[:MOST_SCHEDULES]
        ]

    def _holds(self, own: list[Access]) -> list[int]:
        """Return the last accesses that can lead to the failure, backwards, and then the first."""
        case, last = self.case, len(own) - 1
        sites = FailureMatcher(case.expected, case.scratch.at).sites_at(self.conditions.commit)
        # A patch moves lines.
        if sites and (site := sites[0]) and not any(self.conditions.patches):
            function = (site.function or "").rpartition(".")[2]
            lines = {
                number: frame.line
                for number, frame in enumerate(access.frame for access in own)
                if frame and (frame.file, frame.function) == (site.file, function)
            }
            later = min((n for n, line in lines.items() if line > site.last_line), default=last + 1)
            last = max((n for n in lines if n < later), default=later - 1)
        numbers = [n for n in range(last, 0, -1) if own[n - 1].action not in ("empty", "begin")]
        return [*numbers[: MOST_HOLDS - 1], 0]

    def _stops(self, other: list[Access]) -> list[int | None]:
        """Return where the partner has just changed something, the likeliest to matter first."""
        expected = self.case.expected
        was_locked = bool(expected and "is locked" in (expected.message or ""))

        def rank(stop: int) -> tuple[bool, int, int]:
            marks = [a.action for a in other[:stop] if a.action in ("begin", "commit")]
            lateness = {"remove": 1, "empty": 2}.get(other[stop - 1].action, 0)
            return (marks[-1:] == ["begin"]) != was_locked, lateness, -stop

        # A port that is still open is let go only as the process ends.
        is_port = all(access.kind == "port" for access in other)
        ends = len(other) + (is_port and other[-1].action != "remove")
        stops = sorted((n for n in range(1, ends) if other[n - 1].changes), key=rank)[:MOST_STOPS]
        return [*stops, None] if is_port or was_locked else [None, *stops]
