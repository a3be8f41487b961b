"""With `local_runner = false`, no test runs on the machine that holds the secrets."""

import sys
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.service.fleet.hosts import CPU, NO_LOCAL_RUNNER
from triage.analysis.facts.results import Request
from triage.analysis.jobs.agent import RunAgent
from triage.analysis.jobs.experiments import ListDevices
from triage.analysis.jobs.machines import LOCAL, Placement
from triage.base.profile import Profile
from triage.cli.service_setup import exclusive_service, foreground_service
from triage.ingest.evidence.model import Evidence
from triage.ingest.issues.model import DisabledTest
from triage.ingest.logs.model import Environment
from triage.service.fleet.maintenance import expire_silent_runners
from triage.service.fleet.routing import _round_requirements, round_context
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.state import Waiting
from triage.service.scheduler.reconciler import reconcile
from triage.store.queries.transitions import store_fact
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.runners import store_runner
from workers.system.interpreters import describe_interpreter

JOB = ListDevices(sys.executable)


def join(site, name, queue):
    with site.service.database.begin() as session:
        store_runner(session, name, queue, CPU)


def turned_off(site):
    """Investigation 1 was placed on the local runner, where its first job still waits."""
    site.configure(publish=False)
    site.service.job_wait_slots = threading.Semaphore(0)
    join(site, LOCAL, LOCAL)
    site.ask()
    reconcile(site.service, 1)
    site.configure(NO_LOCAL_RUNNER, publish=False)
    site.service.job_wait_slots = threading.Semaphore(0)


def finish(site, **changes):
    request = replace(site.investigation().facts.request, **changes)
    with site.service.database.begin() as session:
        row = session.get_one(InvestigationRow, 1)
        row.stage = "finished"
        store_fact(session, row, "request", request)


def run_job(site, job):
    with ExitStack() as cleanups:
        return round_context(ReconcileContext(site.service, 1, cleanups)).job_client.run(job)


def open_on(site):
    return [dispatch.queue for dispatch in site.rows(DispatchRow, state="waiting")]


def test_unfinished_work_waits_for_a_runner_and_starts_again_there(site):
    turned_off(site)
    assert open_on(site) == [LOCAL]
    with exclusive_service(site.service):
        reconcile(site.service, 1)
        assert open_on(site) == []
        join(site, "box", CPU.queue)
        reconcile(site.service, 1)
        assert "its runners are gone" in site.investigation().transitions[-1].reason
        reconcile(site.service, 1)
        assert open_on(site) == [CPU.queue]


@pytest.mark.parametrize("serving", [exclusive_service, foreground_service])
def test_later_runs_move_and_only_a_coding_agent_stays(site, serving):
    turned_off(site)
    finish(site)
    with serving(site.service):
        with pytest.raises(Waiting) as waits:
            run_job(site, JOB)
        assert waits.value.what.startswith("a runner with an interpreter")
        with pytest.raises(Waiting):
            run_job(site, RunAgent("main", "mend it", ("agent",), (), (), 1))
        expire_silent_runners(site.service)
        assert open_on(site) == [LOCAL]
        join(site, "box", CPU.queue)
        with pytest.raises(Waiting):
            run_job(site, JOB)
    with exclusive_service(site.service):
        assert open_on(site) == [LOCAL, CPU.queue]


def test_the_command_lines_round_stays_only_in_the_foreground(site):
    turned_off(site)
    python = describe_interpreter(
        sys.executable, Profile.extended_by(site.service.configuration.profile)
    )
    finish(site, seat=None, placement=Placement(), interpreters=(python,))
    with exclusive_service(site.service), pytest.raises(Waiting):
        run_job(site, JOB)
    assert open_on(site) == []
    join(site, "box", CPU.queue)
    with foreground_service(site.service):
        assert run_job(site, JOB).devices == ()


def test_the_command_lines_round_moves_only_to_the_card_that_its_test_needs():
    evidence = Evidence(environment=Environment(family="cuda"))
    request = Request("main", (), "Linux", test=DisabledTest("test_a"), evidence=evidence)
    assert _round_requirements(request).families == ("cuda",)
