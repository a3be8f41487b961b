"""Ask a runner what a job finds there, where it cannot say so beforehand.

That is the case inside a container image, and on a machine that exists only while it has a job.
"""

from dataclasses import dataclass

from triage.analysis.jobs.experiments import Experiment
from triage.analysis.jobs.machines import Machine


@dataclass(frozen=True)
class SurveyResult:
    machine: Machine | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Survey(Experiment[SurveyResult]):
    """The image, if any, is the workplace's."""

    repository: str | None
    # An answer is good for one day, since a tag or a pool of machines can change.
    day: str
