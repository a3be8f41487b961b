"""Detect a host with several models of one family. A report could not say which a job used."""

from collections.abc import Sequence

from triage.analysis.jobs.experiments import Device
from triage.base.devices import Family
from workers.devices.cards import Card

# ECC takes up to an eighth of a card's memory, and a partition has half of it at most.
_MAX_APART = 1.25


def _alike(one: Device, other: Device) -> bool:
    """Return whether two cards are one model. Memory counts: partitions share their card's name."""
    sizes = (one.memory_mib or other.memory_mib or 0, other.memory_mib or one.memory_mib or 0)
    named = (one.model, one.architecture) == (other.model, other.architecture)
    return named and max(sizes) <= _MAX_APART * min(sizes)


def mixed_families(cards: Sequence[Card]) -> dict[Family, list[list[Card]]]:
    """Return the cards of each model, for the families that have several."""
    families: dict[Family, list[list[Card]]] = {}
    for card in cards:
        models = families.setdefault(card.device.family, [])
        if own := next((same for same in models if _alike(same[0].device, card.device)), None):
            own.append(card)
        else:
            models.append([card])
    return {family: models for family, models in families.items() if len(models) > 1}


def mixed_models_remedy(family: Family, mask: str, models: Sequence[Sequence[Card]]) -> str:
    """Return the message that gives the mask for a separate runner for each model."""
    choices = (
        f"{mask}={','.join(word for card in cards for word in card.selectors)} for "
        f"{cards[0].device.model or 'a model without a name'}"
        for cards in models
    )
    return (
        f"the {family} cards are of several models, so none is offered; "
        f"start a runner for each, with {'; or '.join(choices)}"
    )
