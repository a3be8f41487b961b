"""The fleet's status, for the dashboard and /metrics. Each takes a fixed number of queries."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Stage
from triage.analysis.jobs.health import DeviceHealth
from triage.analysis.jobs.machines import LOCAL, Machine
from triage.base.api_fields import PageOnly
from triage.base.codec import load
from triage.base.settings import Configuration
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow, DispatchState, find_dispatches
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.runners import RunnerRow, RunnerWaitRow, all_runners

# "sick": all its cards are. "away": it left or fell silent. "off": `local_runner = false`.
RunnerState = Literal["idle", "busy", "sick", "away", "off"]


@dataclass(frozen=True)
class RunningJob:
    """A job that a runner has claimed."""

    investigation: int
    # What the current run is, as the runner says.
    label: str | None
    since: datetime


@dataclass(frozen=True)
class RunnerView:
    """A runner's state, hardware and jobs."""

    name: str
    queue: str
    state: RunnerState
    system: str
    labels: list[str]
    pythons: list[str]
    unsandboxed: str | None
    cards: list[DeviceHealth]
    jobs: list[RunningJob]
    seen_at: datetime
    busy_seconds: float
    # How many of its jobs ended in each state.
    endings: PageOnly[dict[str, int]]


@dataclass(frozen=True)
class QueueView:
    """A queue's counts of runners and jobs."""

    name: str
    # Those that are not away.
    runners: int
    waiting: int
    running: int
    waiting_since: datetime | None


@dataclass(frozen=True)
class MissingHardware:
    """A kind of runner that investigations wait for."""

    # Such as "a runner with 2 ROCm GPUs".
    what: str
    investigations: int
    since: datetime
    # The lowest id among them.
    first: int


@dataclass(frozen=True)
class FleetView:
    """All runners and queues, and the hardware that is lacking."""

    runners: list[RunnerView]
    queues: list[QueueView]
    wanted: list[MissingHardware]


def fleet_of(session: Session, configuration: Configuration) -> FleetView:
    return FleetView(runners(session, configuration), _queues(session), hardware_wanted(session))


def runners(session: Session, configuration: Configuration) -> list[RunnerView]:
    jobs: dict[str | None, list[RunningJob]] = defaultdict(list)
    for dispatch in find_dispatches(session, state=DispatchState.RUNNING):
        since = dispatch.started_at or dispatch.created_at
        jobs[dispatch.runner].append(RunningJob(dispatch.investigation_id, dispatch.note, since))
    return [_view(runner, jobs[runner.name], configuration) for runner in all_runners(session)]


def _view(runner: RunnerRow, jobs: list[RunningJob], configuration: Configuration) -> RunnerView:
    machine = load(Machine, runner.machine)
    # A runner reports its cards' health only after it has joined.
    unchecked = [DeviceHealth(card, f"{card.family}:{n}") for n, card in enumerate(machine.devices)]
    return RunnerView(
        runner.name,
        runner.queue,
        "busy" if jobs else _idle_state(runner, configuration),
        machine.system,
        list(machine.labels),
        sorted({python.version for each in machine.interpreters.values() for python in each}),
        machine.unsandboxed,
        list(runner.cards) or unchecked,
        jobs,
        runner.seen_at,
        runner.busy_seconds,
        dict(runner.endings),
    )


def _idle_state(runner: RunnerRow, configuration: Configuration) -> RunnerState:
    if runner.name == LOCAL and not configuration.service.local_runner:
        return "off"
    if runner.away:
        return "away"
    return "sick" if runner.cards and all(card.sick for card in runner.cards) else "idle"


def _queues(session: Session) -> list[QueueView]:
    present = Counter(session.scalars(select(RunnerRow.queue).filter_by(away=False)))
    group = (DispatchRow.queue, DispatchRow.state)
    counted = select(*group, func.count(), func.min(DispatchRow.created_at)).group_by(*group)
    rows = session.execute(counted.where(DispatchRow.state.in_(OPEN_STATES)))
    found = {(queue, state): (count, oldest) for queue, state, count, oldest in rows}
    views = []
    for name in sorted({*present, *(queue for queue, _ in found)}):
        waiting, since = found.get((name, DispatchState.WAITING), (0, None))
        running = found.get((name, DispatchState.RUNNING), (0, None))[0]
        views.append(QueueView(name, present[name], waiting, running, since))
    return views


def hardware_wanted(session: Session) -> list[MissingHardware]:
    """Return the runners that would let waiting work start, the most wanted first."""
    wait = RunnerWaitRow
    figures = (func.count(), func.min(wait.since), func.min(wait.investigation_id))
    waits = select(wait.what, *figures).join(InvestigationRow).group_by(wait.what)
    waits = waits.where(wait.what.is_not(None), InvestigationRow.stage != Stage.STOPPED)
    rows = session.execute(waits)
    found = (MissingHardware(str(what), n, since, first) for what, n, since, first in rows)
    return sorted(found, key=lambda wanted: (-wanted.investigations, wanted.what))
