"""Fetch the log of one Actions job, given its URL."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from pathlib import Path

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.github.actions import WorkflowJob, WorkflowStep
from triage.github.addresses import REPOSITORY, check_site
from triage.github.errors import GoneError, OutageError, UnavailableError
from triage.ingest.evidence.fetcher import LogFetcher
from triage.ingest.logs.text.files import blocks_in

_JOB_URL = re.compile(
    rf"https?://(?P<host>[^/@\s]+)/(?P<repository>{REPOSITORY})"
    r"/(?:actions/runs/\d+(?:/attempts/\d+)?/jobs?|runs)/(?P<job>\d{1,19})(?:[/?#]\S*)?",
    re.ASCII | re.IGNORECASE,
)
_TIME = re.compile(rb"(?:\xef\xbb\xbf)?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)")


@dataclass(frozen=True)
class DownloadedLog:
    """A job's log on disk, and the page on which people can read it."""

    # Our compressed copy.
    path: Path
    url: str
    # None once GitHub has deleted its record of the job.
    job: WorkflowJob | None = None
    # The steps that the page at `url` shows.
    steps: tuple[WorkflowStep, ...] = ()

    def link(self, line: int) -> str:
        """Link to the step that printed a line if its time shows which, else to the log.

        GitHub numbers the lines anew within each step, in a way that it does not document.
        """
        if not self.steps:
            return self.url
        lines, times = self._time_changes
        time = times[bisect_right(lines, line) - 1]
        steps = [step.number for step in self.steps if _covers(step, time)]
        return f"{self.url}#step:{steps[0]}:1" if len(steps) == 1 else self.url

    @cached_property
    def _time_changes(self) -> tuple[list[int], list[str]]:
        """The lines at which the log's time, in whole seconds, changes; and those times."""
        lines, times, last = [0], [""], b"\n"
        blocks = blocks_in(self.path)
        for number, line in enumerate((one for b in blocks for one in b.split(b"\n")[:-1]), 1):
            if not line.startswith(last) and (time := _TIME.match(line)):
                last = time[1]
                lines.append(number)
                times.append(last.decode())
        return lines, times


def fetch_job_log(url: str, settings: Settings) -> DownloadedLog:
    """Download a job's log from GitHub or, failing that, from the project's log store."""
    link = _JOB_URL.fullmatch(url.strip())
    if link is None:
        raise InputError(
            "that is not a job's URL; open the failed job and give the one that ends "
            "OWNER/REPO/actions/runs/R/job/J"
        )
    check_site(link["host"], settings)
    fetcher, number = LogFetcher(link["repository"], settings), int(link["job"])
    try:
        job = fetcher.job(number)
    except GoneError:
        job = None
    page = (job and job.url) or f"https://{link['host']}/{fetcher.repository}/runs/{number}"
    try:
        return DownloadedLog(fetcher.log(number, job), page, job, job.steps if job else ())
    except (UnavailableError, OutageError) as error:
        stored = fetcher.stores.raw_log_url(number)
        if stored is None or (job and not job.finished):
            raise
        try:
            return DownloadedLog(fetcher.raw_log(number, stored), stored, job)
        except (UnavailableError, OutageError):
            raise error from None


def _covers(step: WorkflowStep, time: str) -> bool:
    start, end = (
        f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" for at in (step.started, step.completed)
    )
    return start <= time <= end
