"""The runners, their queues, and the hardware that waiting work needs."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from triage.analysis.jobs.health import DeviceHealth
from triage.base.settings import Configuration
from triage.store.queries import fleet_status


@dataclass(frozen=True)
class RunnerDetailView:
    """One runner: its machine, its cards and what it is doing."""

    name: str
    queue: str
    state: fleet_status.RunnerState
    system: str
    labels: list[str]
    pythons: list[str]
    unsandboxed: str | None
    cards: list[DeviceHealth]
    jobs: list[fleet_status.RunningJob]
    seen_at: datetime
    busy_seconds: float


@dataclass(frozen=True)
class FleetView:
    """All runners and queues, and the hardware that is lacking."""

    runners: list[RunnerDetailView]
    queues: list[fleet_status.QueueView]
    wanted: list[fleet_status.MissingHardware]


def _runner(view: fleet_status.RunnerView) -> RunnerDetailView:
    machine = view.machine
    # A runner reports its cards' health only after it has joined.
    unchecked = [DeviceHealth(card, f"{card.family}:{n}") for n, card in enumerate(machine.devices)]
    return RunnerDetailView(
        view.name,
        view.queue,
        view.state,
        machine.system,
        list(machine.labels),
        sorted({python.version for each in machine.interpreters.values() for python in each}),
        machine.unsandboxed,
        list(view.cards) or unchecked,
        list(view.jobs),
        view.seen_at,
        view.busy_seconds,
    )


def fleet_of(session: Session, configuration: Configuration) -> FleetView:
    runners = list(map(_runner, fleet_status.runners(session, configuration)))
    return FleetView(runners, fleet_status.queues(session), fleet_status.hardware_wanted(session))
