"""This machine's cards: what a runner advertises, and what it lends to its jobs."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Event

from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.health import DeviceHealth
from triage.analysis.jobs.spec import Interrupted
from triage.base.devices import Family
from triage.base.errors import InputError
from triage.base.profile import Profile
from triage.base.settings import Settings
from workers.devices.cards import Card
from workers.devices.inventory import Inventory
from workers.devices.lease import Grant, Lease, nodes_for, out_of_service
from workers.devices.locks import Locks
from workers.devices.models import how_to_part, mixed_families
from workers.system.programs import POLL_SECONDS


@dataclass(frozen=True)
class Unusable:
    device: Device
    name: str
    # The cause, then the remedy.
    reason: str


class HostDevices:
    def __init__(self, inventory: Inventory, pythons: Sequence[str], locks: Locks) -> None:
        self._inventory, self._locks = inventory, locks
        self._seen_by = cache(inventory.seen_by)
        views = [self._seen_by(python) for python in pythons]
        # An interpreter without PyTorch takes the tools' word, so it yields to one that can look.
        deciding = [cards for cards, has_torch in views if has_torch] or [v[0] for v in views]
        cards = {card.name: card for card in inventory.listed}
        for card in sorted((c for view in deciding for c in view), key=lambda c: not c.obstacle):
            cards[card.name] = card
        self._cards = [card for card in cards.values() if not card.obstacle]
        self.devices = tuple(card.device for card in self._cards)
        self.unusable = tuple(
            Unusable(card.device, card.name, card.obstacle)
            for card in cards.values()
            if card.obstacle
        )
        self.problems = tuple(inventory.problems)
        # The families that a runner may not offer, each with the remedy.
        self.mixed = {
            family: how_to_part(family, inventory.vendors[family].mask, models)
            for family, models in mixed_families(self._cards).items()
        }

    @classmethod
    def detect(cls, pythons: Sequence[str], profile: Profile) -> "HostDevices":
        """A card is usable if one of the interpreters sees it. With none, the tools decide."""
        return cls(Inventory(profile), pythons, Locks(Settings().triage_card_locks))

    def devices_for(self, python: str) -> tuple[Device, ...]:
        return tuple(card.device for card in self._seen_by(python)[0] if not card.obstacle)

    def health(self) -> tuple[DeviceHealth, ...]:
        """Of each usable card, as of now. A tool that hangs makes this take half a minute."""
        faults = self._inventory.faults(self._cards)
        return tuple(
            DeviceHealth(c.device, c.name, faults.get(c.name), self._locks.is_taken(_lock_name(c)))
            for c in self._cards
        )

    @contextmanager
    def lease(
        self,
        family: Family | None,
        count: int = 1,
        stop: Event | None = None,
        needs: Sequence[Family] = (),
    ) -> Iterator[Lease]:
        """Healthy cards for one job alone, once they are free. Without a family, all are shared,
        and only those that the test `needs` have to be healthy.

        Raises SickDevice if too few are healthy, and Interrupted once `stop` is set.
        """
        with ExitStack() as held:
            if family is None:
                needed = [card for card in self._cards if card.device.family in needs]
                grant = Grant(None, tuple(self._cards), self._inventory.numbering())
                lease = Lease(grant, lambda _: self._inventory.faults(needed))
                lease.check()
            else:
                cards = [] if family == "cpu" else self._take(family, count, held, stop or Event())
                vendor = self._inventory.vendors.get(family)
                nodes = nodes_for(cards, vendor.nodes if vendor else ())
                grant = Grant(family, tuple(cards), self._inventory.masks(cards), nodes)
                lease = Lease(grant, self._inventory.faults)
            yield lease

    def _take(self, family: Family, count: int, held: ExitStack, stop: Event) -> list[Card]:
        own = [card for card in self._cards if card.device.family == family]
        fitting = [card for card in own if count == 1 or not card.alone]
        if not 0 < count <= len(fitting):
            raise InputError(
                f"the job needs {count} {family} cards and this host can give it {len(fitting)}; "
                "see what `triage runner --describe` lists"
            )
        taken: dict[Card, ExitStack] = {}
        with ExitStack() as turn:
            # One job at a time collects cards while it waits, or two could each hold half.
            while count > 1 and not self._hold(f"{family}-turn", turn):
                _pause(stop)
            while True:
                self._collect(fitting, count, taken, held, stop)
                # Only now, since the job before may have broken one.
                faults = self._inventory.faults(fitting)
                for card in [card for card in taken if card.name in faults]:
                    taken.pop(card).close()
                fitting = [card for card in fitting if card.name not in faults]
                if len(fitting) < count:
                    raise out_of_service(faults, "reset it, or reboot the host")
                if len(taken) == count:
                    return [card for card in fitting if card in taken]

    def _collect(
        self,
        cards: Sequence[Card],
        count: int,
        taken: dict[Card, ExitStack],
        held: ExitStack,
        stop: Event,
    ) -> None:
        while True:
            for card in (card for card in cards if card not in taken):
                if self._hold(_lock_name(card), lock := ExitStack()):
                    taken[card] = held.enter_context(lock)
                if len(taken) == count:
                    return
            _pause(stop)

    def _hold(self, name: str, stack: ExitStack) -> bool:
        descriptor = self._locks.take(name)
        if descriptor is not None:
            stack.callback(os.close, descriptor)
        return descriptor is not None


def _lock_name(card: Card) -> str:
    return f"{card.device.family}-{card.identity}"


def _pause(stop: Event) -> None:
    # Not `stop.wait`, whose lock a Ctrl-C could leave taken.
    time.sleep(POLL_SECONDS)
    if stop.is_set():
        raise Interrupted
