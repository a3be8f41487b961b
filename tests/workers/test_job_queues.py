"""DBOS's job queues follow the open attempts, and hold nothing but their numbers."""

import os
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import psycopg
import pytest
from dbos import DBOSClient, DBOSPortableJSONSerializer

from tests.service.fleet.hosts import CPU, NO_LOCAL_RUNNER
from tests.services import TITLE
from triage.analysis.jobs.protocol import JobClaim, JobOutcome, Registration
from triage.base.clock import now
from triage.base.errors import InputError
from triage.base.settings import Configuration
from triage.service.fleet.registration import register_runner
from triage.service.fleet.runner_api import DatabaseRunnerApi
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.dispatches import DispatchRow, withdraw_jobs
from workers.job_queues import open_remote_queues
from workers.job_worker import JobWorker
from workers.queues import jobs_database
from workers.remote.runner import RemoteRunner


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


@pytest.mark.thorough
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


def test_a_workflow_whose_end_was_never_stored_gives_up_its_key(site, jobs):
    queues, database = jobs
    for key in ("running", "stuck"):
        queues.enqueue("reconciles", key, "reconcile", 1)
    database.execute("UPDATE dbos.workflow_status SET status = 'PENDING'")
    ids = {each.deduplication_id: each.workflow_id for each in queues.unfinished("reconcile")}
    for left in (2, 1, 1):
        queues.cancel_stuck({ids["running"]})
        assert len(queues.unfinished("reconcile")) == left
    queues.enqueue("reconciles", "stuck", "reconcile", 1)
    statuses = {each.deduplication_id: each.status for each in queues.unfinished("reconcile")}
    assert statuses == {"running": "PENDING", "stuck": "ENQUEUED"}


def enqueue_as_the_last_release_did(url, dispatch):
    """Enqueue with the token as an argument, a fixed workflow id and no deduplication id."""
    client = DBOSClient(
        system_database_url=url, serializer=DBOSPortableJSONSerializer(), application_name="triage"
    )
    options = {"workflow_name": "job", "queue_name": dispatch.queue, "app_version": "1"}
    client.enqueue(options | {"workflow_id": f"{dispatch.id}-old"}, dispatch.id, dispatch.token)
    client.destroy()


def test_the_last_releases_rows_neither_strand_nor_double_a_job(site, jobs, tmp_path, monkeypatch):
    """Job 1 is queued, a runner took 2 and died, and an old runner is still working on 3."""
    queues, database = jobs
    for _ in range(2):
        site.ask(site.upstream.open_issue(TITLE, site.issue.body))
    site.settle()
    url, api = jobs_database(site.service.settings), DatabaseRunnerApi(site.service.database)
    for dispatch in site.rows(DispatchRow):
        enqueue_as_the_last_release_did(url, dispatch)
    taken = "status = 'PENDING', executor_id = 'a-process', updated_at = 1"
    database.execute(f"UPDATE dbos.workflow_status SET {taken} WHERE workflow_uuid <> '1-old'")
    running = api.claim(JobClaim(3, "a", "process")).token
    executed, deadline = [], time.monotonic() + 60

    def execute(_, token, payload):
        executed.append(token.dispatch)
        return JobOutcome("out-of-time")

    def register(registration):
        """Do the coordinator's part at each heartbeat, and stop once the queue is empty."""
        if not registration.leaving:
            queues.enqueue_missing(site.service)
            queues.cancel_abandoned(site.service)
            if not queues.unfinished("job") or time.monotonic() > deadline:
                raise KeyboardInterrupt
        return replace(register_runner(site.service, registration), seconds=0.1)

    monkeypatch.setattr(JobWorker, "_execute", execute)
    service = SimpleNamespace(
        url="unused", register=register, claim=api.claim, finish=api.finish, close=lambda: None
    )
    host = SimpleNamespace(configuration=Configuration(), machine=CPU, cards=tuple)
    with pytest.raises(KeyboardInterrupt):
        RemoteRunner("new", tmp_path, host, service).run(url)

    assert sorted(executed) == [1, 2]
    old = "SELECT status FROM dbos.workflow_status WHERE workflow_uuid LIKE '%-old'"
    statuses = database.execute(f"{old} ORDER BY workflow_uuid").fetchall()
    assert statuses == [("SUCCESS",), ("CANCELLED",), ("CANCELLED",)]
    assert not queues.unfinished("job")
    assert api.finish(running, JobOutcome("out-of-time"))
    assert [each.runner for each in site.rows(DispatchRow)] == ["new", "new", "a"]


def test_the_jobs_database_may_not_be_the_services_own(on_postgresql, site, monkeypatch):
    monkeypatch.setenv("TRIAGE_JOBS_DATABASE_URL", os.environ["TRIAGE_DATABASE_URL"])
    with pytest.raises(InputError, match="runners must not reach the service's own database"):
        open_remote_queues(site.service)
