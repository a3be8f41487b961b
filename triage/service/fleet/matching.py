"""Rank runners by their similarity to CI's machine. Nothing here reads or writes anything."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from triage.analysis.facts.hardware import (
    architecture_in,
    families_needed,
    family_hinted,
    same_model,
    systems_of,
)
from triage.analysis.facts.results import Request
from triage.analysis.jobs.device_counts import required_device_count
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.images import is_allowed
from triage.analysis.jobs.machines import LOCAL, USUAL_ARCHITECTURE, Machine, Placement, cards_for
from triage.base.codec import digest
from triage.base.devices import Family
from triage.ingest.logs.environment.job_names import architecture_of, family_of
from triage.ingest.logs.model import Environment


@dataclass(frozen=True)
class RunnerRequirements:
    """What a test needs of a runner, and what CI's machine was."""

    source: str | None
    ci: Environment
    # Any one will do. With none a CPU will, though CI's own family is better.
    families: tuple[Family, ...] = ()
    hinted: Family | None = None
    count: int = 1
    systems: tuple[str, ...] = ()
    # Tests of one file go to one queue, where those with one cause can share a patch.
    file: str | None = None


@dataclass(frozen=True)
class Offer:
    """A runner that work may be placed on."""

    name: str
    queue: str
    machine: Machine
    healthy: tuple[Device, ...] = ()
    # It went a moment ago, and may only be restarting.
    away: bool = False


@dataclass(frozen=True)
class RunnerChoice:
    """One way to run a test: a runner, and the cards and image to ask it for."""

    offer: Offer
    placement: Placement

    @property
    def card(self) -> Device | None:
        devices = self.offer.machine.devices
        return next((card for card in devices if card.family == self.placement.family), None)

    @property
    def kind(self) -> str:
        """A key that is equal for machines not worth trying one after the other."""
        machine, card = self.offer.machine, self.card
        if not machine.described:
            return digest(self.offer.queue, self.placement.image)
        hardware = (card.family, card.model, card.driver) if card else (machine.system,)
        # Only an unusual one counts, so that the kinds that are stored still match.
        unusual = {_architecture_of(machine)} - {USUAL_ARCHITECTURE} if card else ()
        return digest(machine.os, *hardware, *unusual, self.placement.image)


def requirements_of(request: Request) -> RunnerRequirements:
    ci, file = request.evidence.environment, request.test.file if request.test else None
    failure = request.evidence.failure
    file = file or (failure.file if failure else None)
    count = required_device_count(file, ci.job_name, ci.runner, ci.variables)
    families, hinted = families_needed(request), family_hinted(request)
    return RunnerRequirements(
        request.repository, ci, families, hinted, count, systems_of(request), file
    )


def rank_runners(required: RunnerRequirements, offers: Iterable[Offer]) -> list[RunnerChoice]:
    """Return a choice for each queue that can serve, the most like CI's machine first."""
    found = (RunnerChoice(offer, at) for offer in offers for at in _placements(required, offer))
    best: dict[Placement, RunnerChoice] = {}
    for choice in sorted(found, key=lambda choice: _similarity(required, choice), reverse=True):
        best.setdefault(choice.placement, choice)
    return list(best.values())


def with_fallbacks(required: RunnerRequirements) -> list[RunnerRequirements]:
    """Return the requirements, then weaker ones that suffice to see that the test exists."""
    anywhere = replace(required, systems=())
    return [required, anywhere, replace(anywhere, families=(), hinted=None)]


def _placements(required: RunnerRequirements, offer: Offer) -> Iterator[Placement]:
    machine, image = offer.machine, required.ci.image
    wrong_system = required.systems and machine.os not in required.systems
    if wrong_system or not machine.serves(required.source):
        return
    image = image if image and is_allowed(image, machine.images) else None
    wanted = required.families or ((required.hinted,) if required.hinted else ())
    fitting = [family for family in wanted if _has_cards(required, offer, family)]
    # Otherwise only a first job can tell which interpreters there are.
    if machine.described and not image:
        fitting = [each for each in fitting if machine.interpreters_for(required.source, each)]
    yield from (Placement(offer.queue, family, required.count, image) for family in fitting)
    if not fitting and not required.families:
        yield Placement(offer.queue, "cpu", 1, image)


def _has_cards(required: RunnerRequirements, offer: Offer, family: Family) -> bool:
    if offer.machine.described:
        return len(cards_for(offer.healthy, family, required.count)) == required.count
    # CI's own label had what the test takes; any other is known only by its name.
    return _has_label(required, offer) or (
        required.count == 1 and family in _families_of(offer.machine)
    )


def _families_of(machine: Machine) -> set[Family | None]:
    if machine.described:
        return {card.family for card in machine.devices}
    return {family_of(label) for label in machine.labels} - {None, "cpu"}


def _architecture_of(machine: Machine) -> str:
    named = map(architecture_of, () if machine.described else machine.labels)
    return machine.architecture or next(filter(None, named), USUAL_ARCHITECTURE)


def _has_label(required: RunnerRequirements, offer: Offer) -> bool:
    return (required.ci.runner or "").strip().lower() in map(str.lower, offer.machine.labels)


def wastes_a_gpu(choice: RunnerChoice) -> bool:
    return choice.placement.family == "cpu" and bool(_families_of(choice.offer.machine))


def _similarity(required: RunnerRequirements, choice: RunnerChoice) -> tuple[bool | str, ...]:
    """Return a sort key, whose parts are in order of importance."""
    ci, offer, card = required.ci, choice.offer, choice.card
    model = card is not None and same_model(ci.card, card)
    pythons = offer.machine.interpreters_for(required.source, choice.placement.family)
    versions = (known.version for known in pythons)
    return (
        not offer.away,
        _has_label(required, offer),
        model and card is not None and card.driver == ci.driver,
        model,
        choice.placement.family != "cpu",
        _architecture_of(offer.machine) == architecture_in(ci),
        not wastes_a_gpu(choice),
        choice.placement.image is not None,
        offer.machine.described,
        any(version.split(".")[:2] == (ci.python or "").split(".")[:2] for version in versions),
        offer.machine.unsafe is None,
        offer.queue != LOCAL,
        # Spreads equals over their runners, and gives the same answer every time.
        digest(required.file, offer.name),
    )
