"""What `triage runner --describe --json` prints."""

from dataclasses import asdict
from typing import Any

from triage.base.settings import Configuration
from workers.devices.host import HostDevices
from workers.isolation import sandbox
from workers.isolation.containers import find_engine

_MIXED = {"usable": False, "reason": "it is beside another model, and needs a runner of its own"}


def describe_host(host: HostDevices, configuration: Configuration) -> dict[str, Any]:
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
        "engine": find_engine(configuration.containers),
        "problems": list(host.problems),
    }
