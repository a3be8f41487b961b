"""Read CI's results on one commit. By SHA, since runs for a fork's branch name no pull request."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from triage.github.actions import WorkflowJob, jobs_of
from triage.github.addresses import repository_path
from triage.github.client import GitHub
from triage.github.workflows import WorkflowRun, run_from

_STATUS_CONCLUSIONS = {"success": "success", "failure": "failure", "error": "failure"}


@dataclass(frozen=True)
class CheckRun:
    """A check run or commit status from a CI service other than Actions."""

    id: int
    name: str
    app: str | None
    finished: bool
    conclusion: str | None
    url: str | None


def runs_on(github: GitHub, repository: str, commit: str) -> list[WorkflowRun]:
    """Return the workflow runs on a full SHA, newest first."""
    path, what = f"{repository_path(repository)}/actions/runs", f"list the runs on {commit[:12]}"
    runs = map(run_from, github.each(path, what, {"head_sha": commit}, key="workflow_runs"))
    return sorted(runs, key=lambda run: run.id, reverse=True)


def jobs_on(github: GitHub, repository: str, commit: str) -> list[WorkflowJob]:
    """Return the latest attempt of each Actions job on a commit, newest first."""
    return jobs_in(github, repository, runs_on(github, repository, commit))


def jobs_in(github: GitHub, repository: str, runs: Iterable[WorkflowRun]) -> list[WorkflowJob]:
    """Return the latest attempt of each job in these runs, newest first."""
    attempts = defaultdict(list)
    for run in runs:
        for job in jobs_of(github, repository, run.id):
            attempts[run.path, run.event, job.name].append(job)
    jobs = []
    for same_name in attempts.values():
        # A matrix can give several jobs of one attempt the same name.
        latest = max((job.run, job.attempt) for job in same_name)
        jobs += [job for job in same_name if (job.run, job.attempt) == latest]
    return sorted(jobs, key=lambda job: job.id, reverse=True)


def other_checks_on(github: GitHub, repository: str, commit: str) -> list[CheckRun]:
    """Return the latest check runs of apps other than Actions, whose logs we cannot read."""
    path = f"{repository_path(repository)}/commits/{commit}/check-runs"
    checks = [
        CheckRun(
            id=item["id"],
            name=item["name"],
            app=(item["app"] or {}).get("slug"),
            finished=item["status"] == "completed",
            conclusion=item["conclusion"],
            url=item["html_url"],
        )
        for item in github.each(path, f"list the checks on {commit[:12]}", key="check_runs")
    ]
    return [check for check in checks if check.app != "github-actions"]


def statuses_on(github: GitHub, repository: str, commit: str) -> list[CheckRun]:
    """Return each context's latest commit status, as Buildkite and CircleCI post them."""
    path = f"{repository_path(repository)}/commits/{commit}/status"
    return [
        CheckRun(
            # Statuses are numbered apart from jobs and checks, with which they are stored.
            id=-item["id"],
            name=item["context"],
            app=None,
            finished=item["state"] != "pending",
            conclusion=_STATUS_CONCLUSIONS.get(item["state"]),
            url=item["target_url"],
        )
        for item in github.each(path, f"list the statuses on {commit[:12]}", key="statuses")
    ]
