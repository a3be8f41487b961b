"""Find which of the listed cards an interpreter's PyTorch really sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from triage.base.codec import load
from triage.base.devices import Family
from triage.base.profile import Profile
from workers.devices.cards import Card
from workers.system.interpreters import BOOT, PROBE_SECONDS, probe_variables
from workers.system.programs import ProgramResult, run_program


@dataclass(frozen=True)
class TorchDevice:
    """A device as PyTorch reports it through the probe."""

    model: str | None = None
    marks: tuple[str, ...] = ()
    # Why it cannot compute.
    fault: str | None = None


@dataclass(frozen=True)
class TorchView:
    """What one interpreter's PyTorch reports about one family."""

    # The version. None for an interpreter without PyTorch.
    torch: str | None = None
    built: bool = False
    devices: tuple[TorchDevice, ...] = ()
    said: str | None = None


def query_torch(
    python: str, family: Family, masks: Mapping[str, str], profile: Profile
) -> TorchView:
    """Ask an interpreter's PyTorch which devices it sees under these masks."""
    return parse_view(
        run_program(query_command(python, family, masks), PROBE_SECONDS, probe_variables(profile))
    )


def query_command(python: str, family: Family, masks: Mapping[str, str]) -> list[str]:
    """Return the probe's command. Masks are arguments, since a launcher may drop variables."""
    return [python, str(BOOT), "accelerators", family, *map("=".join, masks.items())]


def parse_view(reply: ProgramResult) -> TorchView:
    try:
        return load(TorchView, reply.last_json())
    except ValueError:
        return TorchView("of unknown version", built=True, said=reply.error_summary)


def match_cards(
    cards: Sequence[Card], view: TorchView, python: str, others: Sequence[Card] = ()
) -> list[Card]:
    """Return the cards, marking as unusable each that a view masked to just them lacks.

    Any of the host's `others` that the mask turns out to show is among the results.
    """
    if view.torch is None:
        # The project reaches its cards another way, or `prepare` builds its PyTorch.
        return list(cards)
    whose = f"PyTorch {view.torch} in {python}"
    if not view.built:
        wrong = "has no support for it; install a build that has, or choose another interpreter"
        return [replace(card, why_unusable=f"{whose} {wrong}") for card in cards]
    said = f" ({view.said})" if view.said else ""
    unseen = f"{whose} does not see it{said}; check the driver, and this user's rights under /dev"
    places = [card for card in cards for _ in card.selectors]
    words = [word for card in cards for word in card.selectors]
    anywhere = [*places, *(card for card in others for _ in card.selectors or ("",))]
    owners = _by_marks(places, view.devices) or _by_marks(anywhere, view.devices)
    owners = (owners or _by_order(places, view.devices, others))[: len(words)]
    results = []
    for card in (*cards, *(card for card in others if card in owners)):
        own = [index for index, owner in enumerate(owners) if owner is card]
        if not own:
            card = replace(card, why_unusable=unseen)
        elif fault := next(filter(None, (view.devices[index].fault for index in own)), None):
            remedy = "install a build that supports this card"
            card = replace(card, why_unusable=f"{whose} cannot compute on it ({fault}); {remedy}")
        elif words[own[0]].isdigit():
            # Where the runtime's numbers differ from the tool's, the runtime's win.
            card = replace(card, selectors=tuple(words[index] for index in own), why_unusable=None)
        results.append(card)
    return results


def _by_marks(places: Sequence[Card], seen: Sequence[TorchDevice]) -> list[Card]:
    """Return each device's card by UUID or address. Tiles that share one are taken in order."""
    left, owners = list(places), []
    for device in seen:
        owner = next((card for mark in device.marks for card in left if mark in card.marks), None)
        if owner is None:
            return []
        left.remove(owner)
        owners.append(owner)
    return owners


def _by_order(
    places: Sequence[Card], seen: Sequence[TorchDevice], others: Sequence[Card]
) -> list[Card]:
    """Return each device's card by position. Beside a card, PyTorch drops an integrated GPU."""
    models = {device.model for device in seen}
    first, rest = places[: len(seen)], places[len(seen) :]
    if rest and [card for card in places if card.device.model in models] != list(first):
        return []
    if len(first) != len(seen):
        return []
    # PyTorch may have names of its own, but one that the tool gives another card is that card's.
    listed = {card.device.model for card in (*places, *others)}
    named = (pair for pair in zip(first, seen, strict=True) if pair[1].model in listed)
    return list(first) if all(card.device.model == device.model for card, device in named) else []
