"""What `triage runner --describe --json` prints."""

from dataclasses import asdict
from typing import Any

from triage.settings import Configuration
from workers import sandbox
from workers.containers import engine
from workers.devices.host import Host

_MIXED = {"usable": False, "reason": "it is beside another model, and needs a runner of its own"}


def describe_host(host: Host, configuration: Configuration) -> dict[str, Any]:
    """Every card that a tool lists. `reason` says why one is not `usable`, or is `sick`."""
    usable = [
        asdict(card.device)
        | {"name": card.name, "usable": True, "sick": bool(card.sick), "reason": card.sick}
        | (_MIXED if card.device.family in host.mixed else {})
        for card in host.health()
    ]
    unusable = [
        asdict(card.device)
        | {"name": card.name, "usable": False, "sick": None, "reason": card.reason}
        for card in host.unusable
    ]
    return {
        "devices": usable + unusable,
        "sandbox": configuration.sandbox.enabled and sandbox.available(),
        "engine": engine(configuration.containers),
        "problems": list(host.problems),
    }
