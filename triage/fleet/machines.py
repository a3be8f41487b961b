"""What a runner offers, and where an investigation has been placed. Both are stored as JSON."""

from dataclasses import dataclass, field

from triage.jobs.experiments import Device
from triage.jobs.spec import Interpreter
from triage.logs.model import Family

# The name and the queue of the service's own runner.
LOCAL = "local"


@dataclass(frozen=True)
class Machine:
    # The system and the processor, in words.
    system: str
    # By source repository, in lower case; "*" for any other.
    interpreters: dict[str, tuple[Interpreter, ...]] = field(default_factory=dict)
    # One for each card that the tests can use.
    devices: tuple[Device, ...] = ()
    labels: tuple[str, ...] = ()
    # Why its runs are not sandboxed, if they are not.
    unsandboxed: str | None = None

    def interpreters_for(self, source: str | None) -> tuple[Interpreter, ...]:
        return self.interpreters.get((source or "").lower()) or self.interpreters.get("*", ())


@dataclass(frozen=True)
class Placement:
    """Where a round's jobs go, and what each asks for there."""

    queue: str = LOCAL
    family: Family | None = None
    device_count: int = 1
    image: str | None = None
