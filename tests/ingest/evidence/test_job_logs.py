"""Downloading one job's log by its URL."""

import gzip

import pytest

from tests.standin_github.web import Response
from triage.base.errors import InputError, ServiceError
from triage.base.settings import Settings
from triage.ingest.evidence.job_logs import fetch_job_log

LOG = (
    "\ufeff2026-03-02T09:00:01.1000000Z Setting up\n"
    "2026-03-02T09:00:05.2000000Z The last line of one step, or the first of the next\n"
    "2026-03-02T09:00:07.3000000Z Testing\n"
    "a continuation, which has no time of its own\n"
).encode()


@pytest.fixture
def job(github):
    return github.add_repository("acme/widgets").add_job(LOG, commit="1" * 40)


def test_links_to_a_step_only_where_the_time_settles_it(job):
    job.steps = [
        ("2026-03-02T09:00:00Z", "2026-03-02T09:00:05Z"),
        ("2026-03-02T01:00:05-08:00", "2026-03-02T01:00:09-08:00"),
    ]
    fetched = fetch_job_log(f"{job.url}?pr=3#step:2:9", Settings())
    assert gzip.decompress(fetched.path.read_bytes()) == LOG
    anchors = [fetched.link(line).removeprefix(job.url) for line in (1, 2, 3, 4)]
    assert anchors == ["#step:1:1", "", "#step:2:1", "#step:2:1"]


def test_an_expired_log_is_a_clear_error_unless_a_store_has_it(github, job):
    job.expire_log()
    github.configure(f'[repositories."*"]\nraw_log_url = "{github.blobs.url}/{{job}}"')
    url = f"{job.run.repository.url}/runs/{job.id}"
    with pytest.raises(InputError, match="the log has expired; give a newer job, or a saved log"):
        fetch_job_log(url, Settings())
    stored = github.blobs.put(f"/{job.id}", LOG)
    assert fetch_job_log(url, Settings()).link(3) == stored


def test_a_broken_download_leaves_nothing_and_shows_no_signed_link(github, job, home, caplog):
    caplog.set_level("INFO")
    job.log = Response(200, LOG, cut_short=True)
    with pytest.raises(ServiceError, match="the download failed") as raised:
        fetch_job_log(job.url, Settings())
    assert [path.name for path in (home / "evidence").iterdir()] == ["index"]
    assert "sig=" not in f"{raised.value} {caplog.text}"
    # Each link works once, so every attempt asked the API for a new one.
    assert [response.status for _, response in github.blobs.exchanges] == [200] * 4


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("https://github.com/acme/widgets/actions/runs/5", "not a job's URL"),
        ("https://github.com/acme/../runs/5", "not a job's URL"),
        ("https://git.example.com/acme/widgets/runs/5", "not the GitHub in use"),
        ("https://github.com/acme/widgets/runs/5", "no such job"),
    ],
)
def test_a_wrong_link_is_named(job, url, said):
    with pytest.raises(InputError, match=said):
        fetch_job_log(url, Settings())
