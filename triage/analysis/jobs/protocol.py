"""The messages between the service and a runner. All of them are plain JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from triage.analysis.jobs.health import DeviceHealth
from triage.analysis.jobs.machines import Machine
from triage.analysis.jobs.spec import JobSpec
from triage.analysis.jobs.trials import Trial, Verdict
from triage.base.codec import dump
from triage.base.errors import ServiceError

# Runners send this header and value. Those of the first version sent none, and cannot claim jobs.
VERSION_HEADER, PROTOCOL_VERSION = "Triage-Protocol", "2"


class Unreachable(ServiceError):
    """The service, or its database, does not answer for now."""


@dataclass(frozen=True)
class Registration:
    """A runner's description of itself, which it sends every few seconds as a heartbeat."""

    name: str
    # Random, new for each process, and known only to it and the service.
    process: str
    machine: Machine
    cards: tuple[DeviceHealth, ...] = ()
    # Until the process has been counted as present. It takes the name from any earlier one.
    first: bool = False
    leaving: bool = False


@dataclass(frozen=True)
class RegistrationReply:
    """The service's reply to a registration."""

    queue: str
    # Until the next registration.
    seconds: float


@dataclass(frozen=True)
class JobToken:
    """Authorises a runner's calls for one attempt, until that attempt ends."""

    dispatch: int
    token: str

    @property
    def bearer(self) -> str:
        return f"{self.dispatch}.{self.token}"

    @classmethod
    def from_bearer(cls, text: str) -> "JobToken":
        number, _, token = text.partition(".")
        return cls(int(number) if number.isdecimal() and len(number) < 11 else 0, token)


@dataclass(frozen=True)
class JobPayload:
    """A job's spec, and where its source is."""

    spec: JobSpec
    # OWNER/REPO, where it is known, and the source's path on the service's machine.
    repository: str | None
    path: str
    main: str

    @property
    def commits(self) -> list[str]:
        """The commits that the job names."""
        named = values_named([self.spec.parameters, dump(self.spec.expected)], "commit", "since")
        return sorted({self.main, *named})


def values_named(value: object, *names: str) -> Iterator[Any]:
    """Yield the values of the fields with those names, at any depth of a job's parameters."""
    if isinstance(value, list):
        for item in value:
            yield from values_named(item, *names)
    elif isinstance(value, dict):
        for name, item in value.items():
            if name in names:
                yield item
            # These two have names of the project's own choosing.
            elif name not in ("variables", "instruments"):
                yield from values_named(item, *names)


@dataclass(frozen=True)
class FinishedTrial:
    """One trial's result, which a runner sends as soon as it has it."""

    trial: Trial
    verdict: Verdict
    label: str
    output: str


@dataclass(frozen=True)
class JobOutcome:
    """How an attempt ended, with its answer or the reason why it has none."""

    # "withdrawn" hands the job back, through no fault of its own.
    how: Literal["answered", "out-of-time", "failed", "withdrawn", "sickened"]
    answer: dict[str, Any] | None = None
    reason: str | None = None


@dataclass(frozen=True)
class JobClaim:
    """A runner's request for the attempt whose number it has taken from its queue."""

    dispatch: int
    runner: str
    # As in the runner's registration. No other runner knows it, so none can use this one's name.
    process: str = ""


@dataclass(frozen=True)
class ClaimedJob:
    """The reply to a claim that is granted."""

    token: JobToken
    payload: JobPayload


class RunnerApi(Protocol):
    """What a runner calls on the service. None and False mean that the job is not its to run."""

    def claim(self, claim: JobClaim) -> ClaimedJob | None: ...

    def heartbeat(self, token: JobToken, label: str) -> bool: ...

    def save_trial(self, token: JobToken, finished: FinishedTrial) -> bool: ...

    def finish(self, token: JobToken, outcome: JobOutcome) -> bool: ...
