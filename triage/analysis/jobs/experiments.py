"""What can be asked of a runner, and what it answers. workers/experiments carries them out."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar, get_args

from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.trials import Conditions, Trial, Verdict
from triage.base.devices import Family

Answer = TypeVar("Answer")
BisectGap = Literal["never-differed", "cannot-run", "unconfirmed", "other-build", "out-of-time"]


class Experiment(Generic[Answer]):
    """A subclass is a frozen dataclass. Its name is stored, so it may not change."""

    @classmethod
    def answer_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Device:
    """A kind of card. Which card it is, by index or UUID, only its host knows."""

    family: Family
    model: str | None = None
    driver: str | None = None
    memory_mib: int | None = None
    # Such as sm_90 or gfx942.
    architecture: str | None = None


@dataclass(frozen=True)
class DeviceList:
    devices: tuple[Device, ...] = ()


@dataclass(frozen=True)
class ListDevices(Experiment[DeviceList]):
    python: str


@dataclass(frozen=True)
class ObserveResult:
    trials: tuple[Trial, ...]
    verdicts: tuple[Verdict, ...]


@dataclass(frozen=True)
class Observe(Experiment[ObserveResult]):
    """Run each once, and answer with the whole trials."""

    label: str
    conditions: tuple[Conditions, ...]


@dataclass(frozen=True)
class CompareResult:
    tallies: tuple[Tally, ...]


@dataclass(frozen=True)
class Compare(Experiment[CompareResult]):
    """Run every arm in full, taking turns."""

    arms: tuple[Arm, ...]


@dataclass(frozen=True)
class SearchResult:
    tallies: tuple[Tally, ...]
    # The arm in which the wanted verdict came up.
    hit: Tally | None = None


@dataclass(frozen=True)
class Search(Experiment[SearchResult]):
    """Try the arms in order until a run gives the wanted verdict."""

    arms: tuple[Arm, ...]
    wanted: Verdict = "failed"


@dataclass(frozen=True)
class MinimiseResult:
    # None if even all of the items did not give the wanted verdict.
    items: tuple[str, ...] | None
    runs: int = 0


@dataclass(frozen=True)
class Minimise(Experiment[MinimiseResult]):
    """Find the fewest items of `dimension` that still give the wanted verdict.

    `dimension` is `before`, `files`, `variables`, `forget`, or `INSTRUMENT.OPTION` for a list of
    strings. A subset fails if any of the arm's runs does, and passes only if all do.
    """

    arm: Arm
    dimension: str
    wanted: Literal["failed", "passed"] = "failed"


@dataclass(frozen=True)
class BisectResult:
    """Where in history the verdict changed."""

    # The first commit with the verdict of the arm's own commit, and its parent.
    commit: str | None = None
    parent: str | None = None
    # The commit's runs, then the parent's, each with one in a fresh process.
    tallies: tuple[Tally, ...] = ()
    # Without a commit: why not, and the commits that remain possible.
    gap: BisectGap | None = None
    candidates: tuple[str, ...] = ()
    # The oldest commit that was seen to behave as the arm's own does.
    oldest: str | None = None


@dataclass(frozen=True)
class Bisect(Experiment[BisectResult]):
    """Find the commit since which the arm gives `now`, along first parents.

    `since` is a commit that is known to give the other verdict; without it one is looked for.
    """

    arm: Arm
    now: Literal["failed", "passed"] = "failed"
    since: str | None = None
