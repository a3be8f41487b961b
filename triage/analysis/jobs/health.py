"""The state of a runner's cards, as the runner reports it."""

from dataclasses import dataclass

from triage.analysis.jobs.experiments import Device


@dataclass(frozen=True)
class DeviceHealth:
    """Whether one card is healthy, and whether it is in use."""

    device: Device
    # The family and the number that the vendor's tool gives the card, as in "cuda:1".
    name: str
    # Why it is out of service.
    sick: str | None = None
    # Whether a job holds it.
    busy: bool = False
