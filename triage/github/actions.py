"""Read workflow runs' jobs and artifacts."""

from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from triage.github.addresses import repository_path
from triage.github.client import GitHub, Json

_MOST_ITEMS = 1000


@dataclass(frozen=True)
class WorkflowStep:
    """When one step of a job ran."""

    number: int
    started: datetime
    completed: datetime


@dataclass(frozen=True)
class WorkflowJob:
    """One attempt of a job in GitHub Actions."""

    repository: str
    id: int
    run: int
    attempt: int
    name: str
    workflow: str | None
    commit: str
    labels: tuple[str, ...]
    finished: bool
    conclusion: str | None
    url: str | None
    steps: tuple[WorkflowStep, ...]

    @property
    def failed(self) -> bool:
        return self.conclusion in ("failure", "timed_out")


@dataclass(frozen=True)
class RunAttempt:
    """A workflow run's id and the number of its latest attempt."""

    id: int
    attempt: int


@dataclass(frozen=True)
class Artifact:
    """A file that a workflow run uploaded, with the API path that downloads it."""

    name: str
    expired: bool
    path: str


def log_path(repository: str, job: int) -> str:
    return f"{repository_path(repository)}/actions/jobs/{job}/logs"


def job(github: GitHub, repository: str, number: int) -> WorkflowJob:
    path = f"{repository_path(repository)}/actions/jobs/{number}"
    return _job(repository, github.get(path, f"read job {number} of {repository}"))


def jobs_of(github: GitHub, repository: str, run: int) -> list[WorkflowJob]:
    """Return the jobs of all of a run's attempts, newest first. GitHub's default is the last."""
    path = f"{repository_path(repository)}/actions/runs/{run}/jobs"
    found = github.each(path, f"list the jobs of run {run}", {"filter": "all"}, key="jobs")
    jobs = [_job(repository, item) for item in islice(found, _MOST_ITEMS)]
    return sorted(jobs, key=lambda item: item.id, reverse=True)


def failed_or_rerun(github: GitHub, repository: str, branch: str) -> list[RunAttempt]:
    """Return a branch's recent runs that failed or passed only on a re-run, newest first."""
    path = f"{repository_path(repository)}/actions/runs"
    runs = []
    for status in ("failure", "success"):
        query = {"branch": branch, "status": status, "per_page": "100"}
        runs += github.get(path, f"list the runs of {repository}", query)["workflow_runs"]
    return [
        RunAttempt(run["id"], run.get("run_attempt", 1))
        for run in sorted(runs, key=lambda run: run["id"], reverse=True)
        # A pull request from a fork's own main has the same branch name, and a stranger's code.
        if not run["event"].startswith("pull_request")
        and (run["conclusion"] == "failure" or run.get("run_attempt", 1) > 1)
    ]


def artifacts_of(github: GitHub, repository: str, run: int) -> list[Artifact]:
    actions = f"{repository_path(repository)}/actions"
    what = f"list the artifacts of run {run}"
    found = github.each(f"{actions}/runs/{run}/artifacts", what, key="artifacts")
    return [
        Artifact(item["name"], item["expired"], f"{actions}/artifacts/{item['id']}/zip")
        for item in islice(found, _MOST_ITEMS)
    ]


def _job(repository: str, item: Json) -> WorkflowJob:
    return WorkflowJob(
        repository=repository,
        id=item["id"],
        run=item["run_id"],
        attempt=item.get("run_attempt", 1),
        name=item["name"],
        workflow=item["workflow_name"],
        commit=item["head_sha"],
        labels=tuple(item["labels"]),
        finished=item["status"] == "completed",
        conclusion=item["conclusion"],
        url=item["html_url"],
        steps=tuple(
            WorkflowStep(
                step["number"],
                datetime.fromisoformat(step["started_at"]),
                datetime.fromisoformat(step["completed_at"]),
            )
            for step in item.get("steps", ())
            if step.get("started_at") and step.get("completed_at")
        ),
    )
