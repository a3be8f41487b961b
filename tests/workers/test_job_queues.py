"""DBOS's job queues follow the open attempts, and hold nothing but their numbers."""

import os
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from tests.service.fleet.hosts import CPU, NO_LOCAL_RUNNER
from tests.services import TITLE
from triage.analysis.jobs.protocol import JobClaim, Registration
from triage.base.clock import now
from triage.base.errors import InputError
from triage.service.fleet.registration import register_runner
from triage.service.fleet.runner_api import DatabaseRunnerApi
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.dispatches import DispatchRow, withdraw_jobs
from workers.job_queues import open_remote_queues


@pytest.fixture
def jobs(postgresql, site, monkeypatch):
    """The remote queues and a connection to their database, once a runner has registered."""
    monkeypatch.setenv("TRIAGE_JOBS_DATABASE_URL", url := postgresql.new_database())
    site.configure(NO_LOCAL_RUNNER + "[fleet]\nsilence_seconds = 60", publish=False)
    register_runner(site.service, Registration("a", "process", CPU, first=True))
    site.ask()
    with (
        closing(open_remote_queues(site.service)) as queues,
        psycopg.connect(url, autocommit=True) as database,
    ):
        yield queues, database


def test_urgent_jobs_go_first_delays_hold_and_no_token_is_queued(site, jobs):
    queues, database = jobs
    for _ in range(2):
        site.ask(site.upstream.open_issue(TITLE, site.issue.body))
    with site.service.database.begin() as session:
        session.get(AgendaRow, 3).priority += 1
    site.settle()
    numbers = {each.investigation_id: str(each.id) for each in site.rows(DispatchRow)}
    with site.service.database.begin() as session:
        session.get(DispatchRow, int(numbers[2])).due_at = now() + timedelta(minutes=1)
    for _ in range(2):
        queues.enqueue_missing(site.service)
    queued = "SELECT deduplication_id, status FROM dbos.workflow_status ORDER BY priority"
    expected = [(numbers[3], "ENQUEUED"), (numbers[1], "ENQUEUED"), (numbers[2], "DELAYED")]
    assert database.execute(queued).fetchall() == expected

    tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'dbos'")
    stored = str([database.execute(f"TABLE dbos.{name}").fetchall() for (name,) in tables])
    assert not any(each.token in stored for each in site.rows(DispatchRow))
    assert "acme" not in stored


def test_a_job_that_was_taken_and_never_claimed_is_queued_again(site, jobs):
    queues, database = jobs
    site.settle()

    def statuses_after(change):
        database.execute(f"UPDATE dbos.workflow_status SET {change} WHERE completed_at IS NULL")
        queues.cancel_abandoned(site.service)
        queues.enqueue_missing(site.service)
        rows = database.execute("SELECT status FROM dbos.workflow_status ORDER BY created_at")
        return [status for (status,) in rows]

    queues.enqueue_missing(site.service)
    assert statuses_after("status = 'PENDING'") == ["PENDING"]
    assert statuses_after("updated_at = 1") == ["CANCELLED", "ENQUEUED"]
    assert statuses_after("updated_at = 1") == ["CANCELLED", "ENQUEUED"]
    assert DatabaseRunnerApi(site.service.database).claim(JobClaim(1, "a", "process"))
    assert statuses_after("status = 'PENDING'") == ["CANCELLED", "PENDING"]
    with site.service.database.begin() as session:
        withdraw_jobs(session, 1, "paused")
    assert statuses_after("updated_at = 1") == ["CANCELLED", "CANCELLED"]


def test_the_jobs_database_may_not_be_the_services_own(on_postgresql, site, monkeypatch):
    monkeypatch.setenv("TRIAGE_JOBS_DATABASE_URL", os.environ["TRIAGE_DATABASE_URL"])
    with pytest.raises(InputError, match="runners must not reach the service's own database"):
        open_remote_queues(site.service)
