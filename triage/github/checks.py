"""CI on one commit. Found by SHA, since runs for a fork's branch name no pull request."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from triage.github.actions import WorkflowJob, jobs_of
from triage.github.addresses import repository_path
from triage.github.client import GitHub
from triage.github.workflows import WorkflowRun, run_from

_STATUS_CONCLUSIONS = {"success": "success", "failure": "failure", "error": "failure"}


@dataclass(frozen=True)
class CheckRun:
    id: int
    name: str
    app: str | None
    finished: bool
    conclusion: str | None
    url: str | None


def runs_on(github: GitHub, repository: str, commit: str) -> list[WorkflowRun]:
    """Newest first. `commit` is a full SHA."""
    path, what = f"{repository_path(repository)}/actions/runs", f"list the runs on {commit[:12]}"
    runs = map(run_from, github.each(path, what, {"head_sha": commit}, key="workflow_runs"))
    return sorted(runs, key=lambda run: run.id, reverse=True)


def jobs_on(
    github: GitHub, repository: str, commit: str, *, superseded: bool = False
) -> list[WorkflowJob]:
    """Actions jobs, newest first; those that were run again only with `superseded`."""
    return jobs_in(github, repository, runs_on(github, repository, commit), superseded=superseded)


def jobs_in(
    github: GitHub, repository: str, runs: Iterable[WorkflowRun], *, superseded: bool = False
) -> list[WorkflowJob]:
    named = [
        ((run.path, run.event, job.name), job)
        for run in runs
        for job in jobs_of(github, repository, run.id)
    ]
    jobs = []
    for _, group in groupby(sorted(named, key=lambda pair: pair[0]), key=lambda pair: pair[0]):
        tries = [job for _, job in group]
        # A matrix can give several jobs of one attempt the same name.
        latest = max((job.run, job.attempt) for job in tries)
        jobs += [job for job in tries if superseded or (job.run, job.attempt) == latest]
    return sorted(jobs, key=lambda job: job.id, reverse=True)


def other_checks_on(github: GitHub, repository: str, commit: str) -> list[CheckRun]:
    """The latest check runs of apps other than Actions. They have no log that we can read."""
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
    """The latest commit status of each context: Buildkite and CircleCI post these, not checks."""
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
