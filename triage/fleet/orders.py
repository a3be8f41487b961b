"""What passes between the service and a runner about one job. All of it is plain JSON."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from triage.jobs.spec import JobSpec
from triage.jobs.trials import Trial, Verdict


@dataclass(frozen=True)
class Ticket:
    """All that a queue holds: which attempt to make, and the right to make it."""

    dispatch: int
    token: str


@dataclass(frozen=True)
class Orders:
    spec: JobSpec
    # OWNER/REPO, where it is known, and the source's path on the service's machine.
    repository: str | None
    path: str
    main: str


@dataclass(frozen=True)
class Finished:
    trial: Trial
    verdict: Verdict
    label: str
    output: str


@dataclass(frozen=True)
class Ending:
    # "withdrawn" hands the job back, through no fault of its own.
    how: Literal["answered", "out-of-time", "failed", "withdrawn"]
    answer: dict[str, Any] | None = None
    reason: str | None = None


class Desk(Protocol):
    """A runner's side of the service. None and False mean that the job is no longer wanted."""

    def claim(self, ticket: Ticket, runner: str) -> Orders | None: ...

    def beat(self, ticket: Ticket, label: str) -> bool: ...

    def keep(self, ticket: Ticket, finished: Finished) -> bool: ...

    def close(self, ticket: Ticket, ending: Ending) -> bool: ...
