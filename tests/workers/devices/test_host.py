import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock

import pytest

from triage.analysis.jobs.spec import Interrupted, UnhealthyDevice
from triage.base.errors import InputError
from triage.base.profile import Profile
from workers.devices.host import HostDevices

HOLD = """
import sys
from triage.base.profile import Profile
from workers.devices.host import HostDevices
with HostDevices.detect((), Profile()).lease("cuda") as lease:
    print(lease.grant.cards[0].name, flush=True)
    sys.stdin.read()
"""


def names(lease):
    return {card.name for card in lease.grant.cards}


def stopped():
    stop = Event()
    stop.set()
    return stop


def test_another_process_holds_its_card_until_it_dies(vendors):
    vendors.add("cuda", 2)
    host, pipes = (
        HostDevices.detect((), Profile()),
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE},
    )
    with subprocess.Popen([sys.executable, "-c", HOLD], text=True, **pipes) as other:
        assert other.stdout.readline() == "cuda:0\n"
        assert [card.busy for card in host.health()] == [True, False]
        with host.lease("cuda") as lease:
            assert names(lease) == {"cuda:1"}
        with pytest.raises(Interrupted), host.lease("cuda", 2, stopped()):
            pass
        assert [card.busy for card in host.health()] == [True, False]
        other.kill()
        with host.lease("cuda", 2) as lease:
            assert names(lease) == {"cuda:0", "cuda:1"}


def test_threads_never_share_a_card_and_all_get_their_turn(vendors):
    vendors.add("xpu", 3)
    host, guard, in_use = HostDevices.detect((), Profile()), Lock(), set()

    def job(count):
        with host.lease("xpu", count) as lease:
            with guard:
                assert len(names(lease)) == count and in_use.isdisjoint(names(lease))
                in_use.update(names(lease))
            lease.check()
            with guard:
                in_use.difference_update(names(lease))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(job, [2, 2, 1, 3, 1, 2], timeout=120))


@pytest.mark.parametrize("family", ["cuda", "rocm", "xpu"])
def test_an_unhealthy_card_is_out_of_service_until_it_recovers(vendors, family):
    well, sick = vendors.add(family, 2)
    vendors.make_sick(sick)
    host = HostDevices.detect([vendors.python], Profile())
    assert {card.name for card in host.health() if card.sick} == {sick}
    with host.lease(family) as lease:
        assert names(lease) == {well}
        with pytest.raises(Interrupted), host.lease(family, 1, stopped()):
            pass
    with pytest.raises(UnhealthyDevice, match=f"{sick} is out of service"), host.lease(family, 2):
        pass
    vendors.heal(sick)
    with host.lease(family, 2, stopped()) as lease:
        assert names(lease) == {sick, well}


@pytest.mark.parametrize(("family", "count"), [("cuda", 2), ("cuda", 0), ("rocm", 1)])
def test_a_job_that_can_never_be_served_does_not_wait(vendors, family, count):
    vendors.add("cuda", instances=("3g.40gb", "3g.40gb"))
    host = HostDevices.detect((), Profile())
    with pytest.raises(InputError, match="can give it"), host.lease(family, count):
        pass


def test_a_lock_folder_that_cannot_be_made(vendors, monkeypatch, tmp_path):
    vendors.add("cuda")
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRIAGE_CARD_LOCKS", str(tmp_path / "file"))
    with pytest.raises(InputError, match="set TRIAGE_CARD_LOCKS"):
        HostDevices.detect((), Profile()).health()
