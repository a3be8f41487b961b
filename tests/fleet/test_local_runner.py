"""With `local_runner = false`, no test runs on the machine that holds the secrets."""

import sys
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.fleet.hosts import CPU, NO_LOCAL_RUNNER
from triage.cli.hosting import hosting, in_the_foreground
from triage.evidence.model import Evidence
from triage.fleet.machines import LOCAL, Placement
from triage.fleet.routing import _like_the_round
from triage.fleet.upkeep import reap
from triage.investigation.dossier import Request
from triage.issues.model import DisabledTest
from triage.jobs.agent import RunAgent
from triage.jobs.experiments import ListDevices
from triage.logs.model import Environment
from triage.profile import Profile
from triage.service.core import Waiting
from triage.service.reconciling import reconcile
from triage.service.work import Work
from triage.store.dispatches import DispatchRow
from triage.store.investigations import store_fact
from triage.store.runners import announce
from triage.store.tables import InvestigationRow
from workers.interpreters import describe

JOB = ListDevices(sys.executable)


def join(site, name, queue):
    with site.service.database.begin() as session:
        announce(session, name, queue, CPU)


def turned_off(site):
    """Investigation 1 was placed on the local runner, where its first job still waits."""
    site.configure(publish=False)
    site.service.lingerers = threading.Semaphore(0)
    join(site, LOCAL, LOCAL)
    site.ask()
    reconcile(site.service, 1)
    site.configure(NO_LOCAL_RUNNER, publish=False)
    site.service.lingerers = threading.Semaphore(0)


def finish(site, **changes):
    request = replace(site.standing().dossier.request, **changes)
    with site.service.database.begin() as session:
        row = session.get_one(InvestigationRow, 1)
        row.stage = "finished"
        store_fact(session, row, "request", request)


def ask_for(site, job):
    with ExitStack() as cleanups:
        return Work(site.service, 1, cleanups).context().bench.run(job)


def open_on(site):
    return [dispatch.queue for dispatch in site.rows(DispatchRow, state="waiting")]


def test_unfinished_work_waits_for_a_runner_and_starts_again_there(site):
    turned_off(site)
    assert open_on(site) == [LOCAL]
    with hosting(site.service):
        reconcile(site.service, 1)
        assert open_on(site) == []
        join(site, "box", CPU.queue)
        reconcile(site.service, 1)
        assert "its runners are gone" in site.standing().transitions[-1].reason
        reconcile(site.service, 1)
        assert open_on(site) == [CPU.queue]


@pytest.mark.parametrize("serving", [hosting, in_the_foreground])
def test_later_runs_move_and_only_a_coding_agent_stays(site, serving):
    turned_off(site)
    finish(site)
    with serving(site.service):
        with pytest.raises(Waiting) as waits:
            ask_for(site, JOB)
        assert waits.value.what.startswith("a runner with an interpreter")
        with pytest.raises(Waiting):
            ask_for(site, RunAgent("main", "mend it", ("agent",), (), (), 1))
        reap(site.service)
        assert open_on(site) == [LOCAL]
        join(site, "box", CPU.queue)
        with pytest.raises(Waiting):
            ask_for(site, JOB)
    with hosting(site.service):
        assert open_on(site) == [LOCAL, CPU.queue]


def test_the_command_lines_round_stays_only_in_the_foreground(site):
    turned_off(site)
    python = describe(sys.executable, Profile.extended_by(site.service.configuration.profile))
    finish(site, seat=None, placement=Placement(), interpreters=(python,))
    with hosting(site.service), pytest.raises(Waiting):
        ask_for(site, JOB)
    assert open_on(site) == []
    join(site, "box", CPU.queue)
    with in_the_foreground(site.service):
        assert ask_for(site, JOB).devices == ()


def test_the_command_lines_round_moves_only_to_the_card_that_its_test_needs():
    evidence = Evidence(environment=Environment(family="cuda"))
    request = Request("main", (), "Linux", test=DisabledTest("test_a"), evidence=evidence)
    assert _like_the_round(request).families == ("cuda",)
