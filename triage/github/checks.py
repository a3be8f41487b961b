"""Read CI's results on one commit. By SHA, since runs for a fork's branch name no pull request."""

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


def jobs_on(
    github: GitHub, repository: str, commit: str, *, superseded: bool = False
) -> list[WorkflowJob]:
    """Return a commit's Actions jobs, newest first; those since re-run only with `superseded`."""
    return jobs_in(github, repository, runs_on(github, repository, commit), superseded=superseded)


def jobs_in(
    github: GitHub, repository: str, runs: Iterable[WorkflowRun], *, superseded: bool = False
) -> list[WorkflowJob]:
    """Return the jobs of these runs, newest first; those since re-run only with `superseded`."""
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
