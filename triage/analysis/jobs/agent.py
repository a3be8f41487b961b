"""The job that runs a coding agent in a throwaway checkout."""

from dataclasses import dataclass, field

from triage.analysis.jobs.experiments import Experiment


@dataclass(frozen=True)
class AgentResult:
    """The files that a coding agent changed, or why it failed."""

    # The new text of each file that it changed; None for one that it deleted.
    files: dict[str, str | None] = field(default_factory=dict)
    # Its standard output.
    output: str = ""
    problem: str | None = None
    started: bool = True


@dataclass(frozen=True)
class RunAgent(Experiment[AgentResult]):
    """Run a coding agent's command on a commit, with the prompt as its standard input."""

    commit: str
    prompt: str
    command: tuple[str, ...]
    # Names only: the values are the runner's own, and are never stored.
    variables: tuple[str, ...]
    readable: tuple[str, ...]
    seconds: float
    # Tells repeats apart.
    attempt: int = 0
