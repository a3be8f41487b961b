"""The job boundary: all that a runner is told, and all that it may do in return."""

from dataclasses import dataclass
from typing import Any, Protocol

from triage.analysis.jobs.experiments import Answer, Device, Experiment
from triage.analysis.jobs.trials import Trial, Verdict
from triage.base.devices import Family
from triage.base.errors import ServiceError
from triage.base.profile import Profile
from triage.base.settings import Limits, RepositorySettings, SandboxSettings
from triage.ingest.logs.model import FailureKind
from triage.ingest.source.sites import Site

VERSION = 1


@dataclass(frozen=True)
class ExpectedFailure:
    """The failure under investigation, as a run's record must show it to count."""

    kind: FailureKind | None
    exception: str | None
    message: str | None
    # The statements on the way to it, outermost first, as they stand at `commit`.
    sites: tuple[Site, ...]
    commit: str


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    # A digest of what is installed.
    packages: str = ""
    # Where it and its packages live.
    folders: tuple[str, ...] = ()
    user_base: str | None = None
    # The names that editable installs provide through import hooks, each with its file or folder.
    hooked: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class JobConfig:
    """What stays the same for all of an investigation's jobs."""

    interpreters: tuple[Interpreter, ...]
    limits: Limits
    repository: RepositorySettings
    sandbox: SandboxSettings
    profile: Profile
    # The cards that each job gets to itself; "cpu" hides them all. Without a family, as in the
    # foreground, a job shares whatever the host has.
    family: Family | None = None
    device_count: int = 1
    # The container image in which the interpreters live and the tests run.
    image: str | None = None
    # What those cards are taken to be, where the service chose the machine.
    cards: tuple[Device, ...] = ()
    # Without a family: those that the test needs. Another's sick card is no concern of the job's.
    needs: tuple[Family, ...] = ()
    # Commits at which `prepare` may have the network, besides those on the branches that the
    # runner's own clone has.
    trusted: tuple[str, ...] = ()

    def interpreter(self, path: str) -> Interpreter:
        return next(known for known in self.interpreters if known.path == path)


@dataclass(frozen=True)
class JobSpec:
    version: int
    experiment: str
    parameters: dict[str, Any]
    workplace: JobConfig
    # Without one, any failure counts.
    expected: ExpectedFailure | None = None
    # Runner time left; a job that needs more raises BudgetSpent.
    seconds: float | None = None
    # Trials that need not be run again.
    done: tuple[Trial, ...] = ()


class BudgetSpent(Exception):
    """The investigation's runner time is used up."""


class UnhealthyDevice(ServiceError):
    """A card failed its health check, so the job has to be done elsewhere, or later."""


class Interrupted(Exception):
    """The job was stopped from outside. The trials that the sink has had are whole."""


class TrialSink(Protocol):
    """Takes a job's progress as it is made."""

    def working_on(self, label: str) -> None: ...

    def finished(self, trial: Trial, verdict: Verdict, label: str, output: str) -> None: ...


class Executor(Protocol):
    def __call__(self, spec: JobSpec, sink: TrialSink) -> Any:
        """Carry out the job, and return its answer as JSON."""


class JobClient(Protocol):
    """How the deciding side gets an experiment done. A stored answer is returned at once."""

    def run(
        self, experiment: Experiment[Answer], expected: ExpectedFailure | None = None
    ) -> Answer: ...
