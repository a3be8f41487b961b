"""Runners' machines, and a round's assignment to one. All are stored as JSON."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.spec import Interpreter
from triage.base.codec import digest
from triage.base.devices import Family
from triage.ingest.logs.model import System

# The name and the queue of the service's own runner.
LOCAL = "local"
# Starts the queues whose jobs go to a workflow. No process stands behind their runners.
ACTIONS = "actions/"
# For choosing, a runner that does not say is taken to have it. Reports assume nothing.
USUAL_ARCHITECTURE = "x86_64"


def cards_for(cards: Iterable[Device], family: str | None, count: int) -> tuple[Device, ...]:
    """Return the cards that a job would get, or too few. MIG instances do not combine."""
    own = (card for card in cards if card.family == family)
    return tuple(card for card in own if count == 1 or " MIG " not in (card.model or ""))[:count]


@dataclass(frozen=True)
class Machine:
    """The hardware, interpreters and confinement that a runner advertises."""

    # The system and the processor, in words.
    system: str
    # By source repository, in lower case; "*" for any other.
    interpreters: dict[str, tuple[Interpreter, ...]] = field(default_factory=dict)
    # One for each card that the tests can use.
    devices: tuple[Device, ...] = ()
    labels: tuple[str, ...] = ()
    # Why its runs are not sandboxed, if they are not.
    unsandboxed: str | None = None
    allow_unsandboxed: bool = False
    os: System = "linux"
    # Patterns of the container images that it may run, and has an engine for.
    images: tuple[str, ...] = ()
    # False where only a first job can tell. The keys of `interpreters` still say what it serves.
    described: bool = True
    # The `system` that the service first ran on, if this is its own machine and that was another.
    first_system: str | None = None
    # As in a Request, and only for the service's own machine.
    masks: tuple[str, ...] = ()
    # By path, the families that an interpreter can use, for each that cannot use all of `devices`.
    # Not in Interpreter, by which stored runs are reused.
    confined_to: dict[str, tuple[Family, ...]] = field(default_factory=dict)
    architecture: str | None = None

    def interpreters_for(
        self, source: str | None, family: Family | None = None
    ) -> tuple[Interpreter, ...]:
        """Return a repository's interpreters; with a `family`, only those that can use its cards.

        On any other, a test of that family may just pass.
        """
        own = self.interpreters.get((source or "").lower()) or self.interpreters.get("*", ())
        if family in (None, "cpu"):
            return own
        return tuple(each for each in own if family in self.confined_to.get(each.path, (family,)))

    def serves(self, source: str | None) -> bool:
        return bool({(source or "").lower(), "*"} & self.interpreters.keys())

    @property
    def unsafe(self) -> str | None:
        """Why a stranger's or a model's code may not run there, if it may not."""
        return None if self.allow_unsandboxed else self.unsandboxed

    @property
    def queue(self) -> str:
        """The name of its queue, which is the same for interchangeable machines."""
        card = self.devices[0] if self.devices else Device("cpu")
        words = re.findall("[a-z0-9]+", (card.model or "").lower())[:6]
        # `system` tells processors apart, and a queue of another name would lose its stored runs.
        identity = digest(replace(self, architecture=None))
        return f"{card.family}/{'-'.join([*words, identity[:10]])}"


@dataclass(frozen=True)
class Placement:
    """The queue that a round's jobs go to, and the cards and image that each asks for."""

    queue: str = LOCAL
    family: Family | None = None
    device_count: int = 1
    image: str | None = None


@dataclass(frozen=True)
class Assignment:
    """A round's placement, with a description of the machine at the time it was chosen."""

    placement: Placement
    # Equal for machines that are not worth trying one after the other.
    kind: str
    system: str
    interpreters: tuple[Interpreter, ...]
    # Those that each job gets.
    cards: tuple[Device, ...] = ()
    labels: tuple[str, ...] = ()
    os: System = "linux"
    unsafe: str | None = None
    # Why CI's image is not used, where the runner allows it.
    image_problem: str | None = None
    # The machine has cards, whether or not the jobs get any.
    has_cards: bool = False
    # It is the service's own, but not the one that the service first ran on.
    relocated: bool = False
    architecture: str | None = None


def portable_arm_key(arm: Arm) -> str:
    """Return a key that ignores an arm's machine, and whatever varies from run to run."""
    seeds: dict[str, Any] = {name: 0 for name in ("seed", "hash_seed") if name in arm.vary}
    return digest(replace(arm.conditions, python="", fresh=False, repeat=0, **seeds), arm.vary)


@dataclass(frozen=True)
class CrossCheck:
    """The result of running the test on another machine than the round's own."""

    seat: Assignment
    commit: str
    failed: int = 0
    # Those that reached the test.
    runs: int = 0
    # The conditions that were repeated there. None for a whole search for the failure.
    label: str | None = None
    # Why it showed nothing.
    problem: str | None = None
    # How often it passed under each set of conditions, by `portable_arm_key`.
    passes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CrossChecks:
    """A round's use of machines other than its own."""

    visits: tuple[CrossCheck, ...] = ()
    # Takes the jobs of a round whose own runners are gone.
    stand_in: Assignment | None = None
