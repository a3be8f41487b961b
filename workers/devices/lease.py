"""The cards that one job has, and how its processes come to see them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from triage.analysis.jobs.spec import UnhealthyDevice
from triage.base.devices import Family
from workers.devices.cards import Card
from workers.isolation.sandbox import DEVICES

# Between checks that can wait, a job works this many times as long as the last one took.
_WORK_PER_CHECK = 4


@dataclass(frozen=True)
class Grant:
    """What a job's processes get. By default, whatever the host has."""

    family: Family | None = None
    cards: tuple[Card, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    # Patterns of names under /dev.
    nodes: tuple[str, ...] = DEVICES

    @property
    def hardware(self) -> tuple[str, ...]:
        """What a build may be made for, where the job does not simply get what the host has."""
        if self.family is None or not self.variables:
            return ()
        kinds = {card.device.architecture or card.device.model or "" for card in self.cards}
        return (self.family, *sorted(kinds))


def nodes_for(cards: Sequence[Card], of_family: tuple[str, ...]) -> tuple[str, ...]:
    """Only CUDA can be denied the other cards' nodes: ROCm and Level Zero would count anew."""
    own = [card.node for card in cards if card.node]
    if own and len(own) == len(cards):
        of_family = ("nvidia[!0-9]*", *own)
    return (*of_family, "infiniband") if cards else ()


def out_of_service(faults: dict[str, str], remedy: str) -> UnhealthyDevice:
    name, fault = next(iter(faults.items()))
    return UnhealthyDevice(f"{name} is out of service ({fault}); {remedy}")


class Lease:
    def __init__(self, grant: Grant, faults: Callable[[Sequence[Card]], dict[str, str]]) -> None:
        self.grant, self._faults = grant, faults
        self._next_check = 0.0

    @property
    def check_is_due(self) -> bool:
        return not self.grant.cards or time.monotonic() >= self._next_check

    def check(self) -> None:
        """Raises SickDevice."""
        started = time.monotonic()
        if faults := self._faults(self.grant.cards):
            raise out_of_service(faults, "reset it, or mask it out as docs/hardware.md describes")
        ended = time.monotonic()
        self._next_check = ended + _WORK_PER_CHECK * (ended - started)
