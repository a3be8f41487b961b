"""What a CI log says. These are stored as JSON, so a new field needs a default."""

from dataclasses import dataclass, field
from typing import Literal

FailureKind = Literal["assertion", "exception", "crash", "timeout"]
Family = Literal["cpu", "cuda", "rocm", "xpu", "mps"]


@dataclass(frozen=True)
class Frame:
    """One traceback entry. `file` is relative to the repository where the log allows."""

    file: str
    line: int
    function: str | None = None
    statement: str | None = None


@dataclass(frozen=True)
class Numbers:
    """The values that a failure's message gives."""

    actual: float | None = None
    expected: float | None = None
    absolute_difference: float | None = None
    relative_difference: float | None = None
    absolute_allowed: float | None = None
    relative_allowed: float | None = None
    sample_index: int | None = None


@dataclass(frozen=True)
class Failure:
    """One failing test, however often it was retried, or a failure outside any test."""

    test: str | None
    kind: FailureKind | None = None
    exception: str | None = None
    message: str | None = None
    # The innermost frame in test code.
    file: str | None = None
    line: int | None = None
    statement: str | None = None
    flaky: bool = False
    passed_in_new_process: bool = False
    log_line: int | None = None
    # The real exception's traceback, outermost first.
    frames: tuple[Frame, ...] = ()
    numbers: Numbers = Numbers()
    # Survives moved lines, paths, addresses and changed values.
    signature: str | None = None
    excerpt: str = ""


@dataclass(frozen=True)
class Environment:
    """The machine and the job, as far as the log shows them."""

    runner: str | None = None
    family: Family | None = None
    device: str | None = None
    driver: str | None = None
    image: str | None = None
    job_name: str | None = None
    commit: str | None = None
    python: str | None = None
    system: Literal["linux", "macos", "windows"] | None = None
    workspace: str | None = None
    framework: Literal["pytest", "unittest"] | None = None
    variables: dict[str, str] = field(default_factory=dict)
