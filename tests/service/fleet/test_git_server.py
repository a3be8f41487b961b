"""A runner's clone, filled by git from the real web server."""

import threading
from dataclasses import replace

import pytest

from tests.projects import IDENTITY
from tests.service.fleet.hosts import CPU, NO_LOCAL_RUNNER
from triage.analysis.jobs.protocol import JobPayload, JobToken, Registration
from triage.analysis.jobs.spec import Interrupted
from triage.base.codec import dump, load
from triage.base.git import git
from triage.base.scratch_repository import ScratchRepository
from triage.service.fleet.registration import register_runner
from triage.store.tables.dispatches import DispatchRow, withdraw_jobs
from triage.web.server import listening, server_for
from workers.remote.clones import CloneCache


@pytest.fixture
def address(site):
    site.configure(NO_LOCAL_RUNNER, publish=False)
    register_runner(site.service, Registration("a", "process", CPU, first=True))
    with listening("127.0.0.1", 0) as listener:
        server = server_for(site.service, listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/desk/source"
        server.should_exit = True
        thread.join()


def job_in(site, **changes):
    site.ask()
    site.settle()
    with site.service.database.begin() as session:
        dispatch = session.get(DispatchRow, 1)
        payload = replace(load(JobPayload, dispatch.orders), **changes)
        dispatch.orders = dump(payload)
    return JobToken(1, dispatch.token), payload


def test_history_comes_on_demand_while_the_job_lasts_and_the_clone_is_kept(site, address, tmp_path):
    old = [site.project.commit({"notes.txt": f"version {n}"}) for n in range(3)]
    site.upstream.push(site.project)
    site.upstream.private = True
    token, payload = job_in(site)
    one, other = (
        CloneCache(tmp_path / "sources", address, 0, lambda call: call()) for _ in range(2)
    )
    source = one.source_of(token, payload)
    assert source.git("rev-list", "-3", "HEAD").split() == old[::-1]
    with ScratchRepository.temporary(source) as scratch:
        assert scratch.at(old[1]).read("notes.txt") == "version 1"
    assert token.token not in (source.path / "config").read_text()

    assert other.source_of(token, payload) == source
    other.release()
    assert source.at(old[1]).read("notes.txt") == "version 1"
    with site.service.database.begin() as session:
        withdraw_jobs(session, 1, "paused")
    with pytest.raises(Interrupted):
        source.at(old[0]).read("notes.txt")
    one.release()
    assert not source.path.exists()


def test_a_shallow_local_checkout_is_served_too(site, address, tmp_path):
    head = site.project.commit({"notes.txt": "never pushed"})
    git(tmp_path, "clone", "-q", "--depth=1", site.project.path.as_uri(), "mine")
    git(tmp_path / "mine", *IDENTITY, "tag", "-am", "Release", "v1")
    token, payload = job_in(site, repository=None, path=str(tmp_path / "mine"), main=head)
    payload = replace(payload, spec=replace(payload.spec, parameters={}, expected=None))
    clones = CloneCache(tmp_path / "sources", address, 1e9, lambda call: call())
    source = clones.source_of(token, payload)
    assert source.git("rev-list", "HEAD").split() == [head]
    assert source.at(head).read("notes.txt") == "never pushed"
    assert source.git("describe") == "v1\n"
    clones.release()
    assert source.path.exists()
