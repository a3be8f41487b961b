"""Work that must be neither stranded nor done by two."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from sqlalchemy.exc import OperationalError

from tests.service.fleet.hosts import CPU, NO_LOCAL_RUNNER, disable
from tests.services import until
from triage.analysis.jobs.machines import LOCAL, Placement
from triage.analysis.jobs.protocol import JobToken
from triage.analysis.jobs.spec import VERSION, Interrupted, JobSpec
from triage.base.settings import Configuration, ContainerSettings
from triage.investigation.rounds import job_config_for
from triage.service.fleet.actions.labels import sync_label_runners
from triage.service.scheduler.reconciler import reconcile
from triage.store.service_lock import service_lock
from triage.store.setup import open_database
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.marks import set_mark
from triage.store.tables.runners import store_runner
from workers.job_worker import ExecutorCache
from workers.runner_host import RunnerHost


def test_one_service_to_a_database_also_after_its_restart(postgresql, tmp_path):
    url = postgresql.new_database()

    def can_write(database):
        try:
            with database.begin() as session:
                set_mark(session, "written", {})
        except OperationalError:
            return False
        return True

    with ExitStack() as stack:
        first, second = (stack.enter_context(open_database(tmp_path / n, url)) for n in "ab")
        assert stack.enter_context(service_lock(first))
        with service_lock(second) as held:
            assert not held
        postgresql.stop()
        try:
            until(lambda: not can_write(first))
        finally:
            postgresql.start()
        # Whichever comes first has it, and the other soon writes nothing.
        with service_lock(second) as held:
            until(lambda: can_write(first) != held)
        until(lambda: can_write(first))


def test_new_label_patterns_start_waiting_work_and_a_failed_survey_is_repeated(site):
    site.configure(NO_LOCAL_RUNNER, publish=False)
    disable(site, "cuda", "NVIDIA A10G", "550")
    with site.service.database.begin() as session:
        store_runner(session, "cpu", CPU.queue, CPU)
    site.settle()
    assert site.investigation().outcome == "needs-hardware"

    actions = '[fleet]\nattempts = 1\n[actions]\nrepository = "acme/lab"\nlabels = ["ci-*"]'
    site.configure(NO_LOCAL_RUNNER + actions, publish=False)
    sync_label_runners(site.service)
    site.settle()
    (survey,) = site.rows(DispatchRow)
    assert survey.queue == "actions/ci-machine"
    with site.service.database.begin() as session:
        session.get_one(DispatchRow, survey.id).state = "lost"
    reconcile(site.service, 1)
    reconcile(site.service, 1)
    assert site.rows(AgendaRow)[0].due_at is not None


def test_a_local_job_whose_claim_goes_wrong_is_not_left_open(site, monkeypatch):
    from workers.coordinator import Coordinator

    site.configure(publish=False)
    with site.service.database.begin() as session:
        store_runner(session, LOCAL, LOCAL, CPU)
    site.ask()
    site.service.job_wait_slots = threading.Semaphore(0)
    reconcile(site.service, 1)
    with site.service.database.begin() as session:
        dispatch = session.get_one(DispatchRow, 1)
        dispatch.orders, dispatch.sent = {"spec": "of another version"}, True
    # Its workflows would stay registered in this process.
    monkeypatch.setattr("dbos.DBOS.workflow", lambda name: lambda function: function)
    coordinator = Coordinator(site.service, None)
    coordinator._work_on(JobToken(dispatch.id, dispatch.token))
    coordinator._send_jobs(site.service)
    assert site.rows(DispatchRow)[0].state == "failed"


def test_a_surveys_pull_can_be_stopped(tmp_path, monkeypatch):
    docker, pulling = tmp_path / "bin/docker", tmp_path / "pulling"
    docker.parent.mkdir()
    cases = f"image) exit 1;; pull) touch {pulling}; exec sleep 600;;"
    docker.write_text(f'#!/bin/sh\ncase "$1" in {cases} esac\n')
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", f"{docker.parent}:/usr/bin:/bin")
    containers = ContainerSettings(images=("acme/ci:*",), engine="docker")
    configuration = Configuration(containers=containers)
    executors = ExecutorCache(tmp_path, RunnerHost(configuration, None, CPU, True))
    place = job_config_for(
        configuration, configuration.repository(None), (), Placement(image="acme/ci:7")
    )
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(executors(None), JobSpec(VERSION, "Survey", {}, place), None)
        until(lambda: pulling.exists() or job.done())
        executors.interrupt()
        with pytest.raises(Interrupted):
            job.result()
