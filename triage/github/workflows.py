"""Start, find and cancel the runs of one of our workflows, and pass files to them."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from urllib.parse import quote

from triage.github.addresses import repository_path
from triage.github.client import GitHub, Json
from triage.github.errors import GoneError, RejectedError

# Of all of a dispatch's inputs together.
MOST_INPUT_CHARACTERS = 65_535
_MOST_RUNS = 1000


@dataclass(frozen=True)
class WorkflowRun:
    """One run of a GitHub Actions workflow."""

    id: int
    title: str
    workflow: str
    # The workflow's file. Unlike its name, no other workflow has it.
    path: str
    event: str
    url: str
    status: str
    # "action_required" while it waits for a maintainer's approval, and then it has no jobs.
    conclusion: str | None

    @property
    def running(self) -> bool:
        return self.status == "in_progress"

    @property
    def finished(self) -> bool:
        return self.status == "completed"


@dataclass(frozen=True)
class Workflow:
    """A workflow file in a repository, which can be dispatched."""

    github: GitHub
    repository: str
    file: str

    @property
    def _actions(self) -> str:
        return f"{repository_path(self.repository)}/actions"

    def dispatch(self, ref: str, inputs: Mapping[str, str]) -> int | None:
        """Start a run; return its id if GitHub gives one. It may exist despite an OutageError."""
        path = f"{self._actions}/workflows/{quote(self.file)}/dispatches"
        body = {"ref": ref, "inputs": dict(inputs), "return_run_details": True}
        what = f"start {self.file} in {self.repository}"
        return self.github.write("POST", path, what, body).get("workflow_run_id")

    def runs(self, since: str) -> Iterator[WorkflowRun]:
        """Yield the runs dispatched on the day `since` or later, newest first."""
        path = f"{self._actions}/workflows/{quote(self.file)}/runs"
        query = {"event": "workflow_dispatch", "created": f">={since}"}
        found = self.github.each(path, f"list the runs of {self.file}", query, key="workflow_runs")
        return map(run_from, islice(found, _MOST_RUNS))

    def run(self, number: int) -> WorkflowRun | None:
        try:
            return run_from(self.github.get(f"{self._actions}/runs/{number}", f"read run {number}"))
        except GoneError:
            return None

    def cancel(self, number: int) -> bool:
        """Cancel a run. Return False if GitHub declines, as when it is over or not yet queued."""
        path = f"{self._actions}/runs/{number}/cancel"
        try:
            self.github.write_idempotent("POST", path, f"cancel run {number}")
        except RejectedError:
            return False
        return True


def run_from(item: Json) -> WorkflowRun:
    """Build a workflow run from GitHub's JSON."""
    return WorkflowRun(
        id=item["id"],
        title=item["display_title"],
        workflow=item.get("name") or item["path"],
        path=item["path"],
        event=item["event"],
        url=item["html_url"],
        status=item["status"],
        conclusion=item["conclusion"],
    )


def put_blob(github: GitHub, repository: str, content: bytes) -> str:
    """Store a git object that no branch or commit leads to, and return its SHA."""
    body = {"content": base64.b64encode(content).decode(), "encoding": "base64"}
    path, what = f"{repository_path(repository)}/git/blobs", f"store a job in {repository}"
    sha: str = github.write_idempotent("POST", path, what, body)["sha"]
    return sha


def get_blob(github: GitHub, repository: str, sha: str) -> bytes:
    path = f"{repository_path(repository)}/git/blobs/{quote(sha, safe='')}"
    return base64.b64decode(github.get(path, f"read the job from {repository}")["content"])
