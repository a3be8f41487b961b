"""The job that asks a runner for its hardware and interpreters, where it cannot advertise them.

That is the case inside a container image, and on a machine that exists only while it has a job.
"""

from dataclasses import dataclass

from triage.analysis.jobs.experiments import Experiment
from triage.analysis.jobs.machines import Machine


@dataclass(frozen=True)
class SurveyResult:
    """The machine that a job finds on the runner, or why it could not be described."""

    machine: Machine | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Survey(Experiment[SurveyResult]):
    """Describe the runner's machine, from inside the job's container image if it has one."""

    repository: str | None
    # An answer is good for one day, since a tag or a pool of machines can change.
    day: str
