"""Real jobs on a host with stand-in vendor tools: the cards that runs see, and card faults."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from tests.commands import triage
from tests.job_clients import open_case
from tests.standin_vendors import MASKS
from triage.analysis.jobs.experiments import ListDevices, Observe
from triage.analysis.jobs.spec import Interrupted, UnhealthyDevice
from triage.base.settings import Configuration

SHOW = f"""
import json, os

def test_show():
    raise ValueError(json.dumps({{name: os.environ.get(name) for name in {list(MASKS.values())}}}))

def test_pass():
    pass
"""
# Says that it has started, and waits to be told how to end.
WAIT = 'touch "$0/started"; until [ -e "$0/status" ]; do sleep 0.02; done; exit $(cat "$0/status")'
UNSANDBOXED = {"sandbox": {"enabled": False}}


@pytest.fixture
def case_on(project, home, vendors):
    project.commit({"test_a.py": SHOW})
    with ExitStack() as cases:

        def opened(family, count=1, **settings):
            configuration = Configuration.model_validate(settings)
            test, pythons = "test_a.py::test_show", [vendors.python]
            case = cases.enter_context(open_case(project, test, home, configuration, pythons))
            needs(case, family, count)
            return case

        yield opened


def needs(case, family, count=1):
    case.job_client.job_config = replace(
        case.job_client.job_config, family=family, device_count=count
    )


def run(case, **changes):
    conditions = replace(case.plain, repeat=len(case.job_client.trials), **changes)
    return case.run(Observe("looking", (conditions,))).trials[0]


def masks(trial):
    return tuple(json.loads(trial.record.errors[0].message).values())


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.thorough
def test_a_run_sees_its_own_cards_whatever_ci_had(vendors, case_on):
    vendors.add("cuda", 3)
    vendors.add("rocm", 2)
    vendors.add("xpu", 2, tiles=2)
    for name in ("cuda:0", "rocm:1", "xpu:1"):
        vendors.make_sick(name)
    healthy = ",".join(f"GPU-{vendors.cards[name].uuid}" for name in ("cuda:1", "cuda:2"))
    case, cis = case_on("cuda", 2), dict.fromkeys(MASKS.values(), "5")
    assert masks(run(case, variables=cis)) == (healthy, "-1", "999")
    assert [device.family for device in case.run(ListDevices(case.plain.python)).devices] == [
        "cuda",
        "cuda",
    ]
    # The same conditions would be a fork of the process that has the cards above.
    for family, seen in {
        "rocm": ("-1", "1", "999"),
        "xpu": ("-1", "-1", "0,1"),
        "cpu": ("-1", "-1", "999"),
    }.items():
        needs(case, family)
        assert masks(run(case, variables=cis)) == seen
    assert case.run(ListDevices(case.plain.python)).devices == ()


@pytest.mark.thorough
def test_a_build_serves_only_the_kind_of_card_that_it_saw(vendors, case_on, home, monkeypatch):
    vendors.add("cuda", 2)
    vendors.add("cuda", model="NVIDIA L4", architecture="8.9")
    builds = []
    for family, mask in (("cpu", "0"), ("cuda", "0"), ("cuda", "1"), ("cuda", "2")):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", mask)
        case = case_on(family, repositories={"*": {"prepare": "echo $$-$(date +%N) >stamp"}})
        assert run(case, target="", command=("cat", "stamp")).status == 0
        builds.append(sum(folder.is_dir() for folder in (home / "builds").iterdir()))
    assert builds == [1, 2, 2, 3]


@pytest.mark.thorough
def test_in_the_foreground_a_run_has_the_operators_mask(vendors, case_on, monkeypatch):
    vendors.add("cuda", 2)
    vendors.make_sick("cuda:0")
    case = case_on(None)
    assert masks(run(case)) == (None, None, None)
    case.job_client.job_config = replace(case.job_client.job_config, needs=("cuda",))
    with pytest.raises(UnhealthyDevice, match=r"cuda:0 is out of service .*mask it out"):
        run(case)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    case = case_on(None)
    case.job_client.job_config = replace(case.job_client.job_config, needs=("cuda",))
    assert masks(run(case)) == ("1", None, None)
    assert len(case.run(ListDevices(case.plain.python)).devices) == 1


@pytest.mark.thorough
@pytest.mark.usefixtures("short_searches")
def test_investigate_stops_at_an_unhealthy_card_and_goes_on_once_it_recovers(
    vendors, project, maintainer
):
    project.commit({"test_b.py": "class TestB:\n    def test_b(self):\n        pass"})
    inputs = maintainer.inputs("TestB.test_b", body="Platforms: xpu")
    inputs[inputs.index("--python") + 1] = vendors.python
    vendors.add("xpu")
    vendors.make_sick("xpu:0")
    assert "xpu:0 is out of service" in triage("investigate", *inputs, status=3).stderr
    vendors.heal("xpu:0")
    result = json.loads(triage("investigate", *inputs, "--json").stdout)
    assert result["outcome"] == "not-reproduced" and result["runs"] > 0


@pytest.mark.parametrize(("family", "status"), [("cuda", 1), ("rocm", 1), ("xpu", 1), ("cuda", 0)])
def test_a_card_that_turns_unhealthy_is_not_blamed_on_the_test(
    vendors, case_on, tmp_path, family, status
):
    (card,) = vendors.add(family)
    case, command = case_on(family, **UNSANDBOXED), ("sh", "-c", WAIT, str(tmp_path))
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(run, case, command=command)
        eventually(lambda: (tmp_path / "started").exists() or job.done())
        vendors.make_sick(card)
        (tmp_path / "ending").write_text(str(status))
        (tmp_path / "ending").rename(tmp_path / "status")
        with pytest.raises(UnhealthyDevice, match=f"{card} is out of service") as raised:
            job.result()
    assert raised.value.exit_status == 3
    assert not case.job_client.trials
    with pytest.raises(UnhealthyDevice):
        run(case, command=command)
    vendors.heal(card)
    assert run(case, command=command).status == status


def test_a_pass_beside_a_lost_card_is_not_kept(vendors, case_on, project):
    """A test that finds no card may pass on the CPU."""
    vendors.add("cuda")
    failing_tool = str(vendors.folder / "state/nvidia-smi.instead")
    project.commit(
        {"test_b.py": f"def test_b():\n    open({failing_tool!r}, 'w').write('exit 15')"}
    )
    case = case_on("cuda", **UNSANDBOXED)
    with pytest.raises(UnhealthyDevice):
        run(case, target="test_b.py::test_b")
    assert not case.job_client.trials


def test_runs_are_kept_after_one_check_each_at_most(vendors, case_on):
    vendors.add("cuda")
    case = case_on("cuda")

    def checks_for(test, runs):
        before = len(vendors.calls)
        batch = (replace(case.plain, target=f"test_a.py::{test}", repeat=n) for n in range(runs))
        assert len(case.run(Observe("repeating", tuple(batch))).trials) == runs
        return len(vendors.calls) - before

    checks_for("test_pass", 1)
    assert 2 < checks_for("test_pass", 5) <= 2 + 5
    assert 2 < checks_for("test_show", 5) <= 2 + 5
    assert len(case.job_client.trials) == 10


@pytest.mark.parametrize("what", ["test", "import", "build"])
def test_an_interruption_ends_what_runs_and_leaves_the_runner_usable(
    project, case_on, tmp_path, what
):
    mark = tmp_path / "pid"
    hang = f"import os, time; open('{mark}', 'w').write(str(os.getpid())); time.sleep(600)"
    hang = f"__import__('os').path.exists('{mark}') or exec({hang!r})"
    project.commit({"slow.py": hang, "test_b.py": "import slow\ndef test_b(): pass"})
    settings = {
        "test": {},
        "import": {"profile": {"libraries": ["slow"]}},
        "build": {"repositories": {"*": {"prepare": f"{sys.executable} -S slow.py"}}},
    }
    case = case_on("cpu", **UNSANDBOXED, **settings[what])
    # A new thread for each call, as in a runner's loop.
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(run, case, target="test_b.py::test_b")
        eventually(lambda: (mark.exists() and mark.read_text()) or job.done())
        case.job_client.runner.interrupt()
        with pytest.raises(Interrupted):
            job.result(timeout=120)
    assert case.job_client.trials == []
    assert not Path("/proc", mark.read_text()).exists()
    assert run(case, target="test_b.py::test_b").record.outcome == "passed"


def test_a_preloaded_sandbox_outlives_the_thread_that_called(case_on):
    case = case_on("cpu")
    for _ in range(2):
        with ThreadPoolExecutor(1) as thread:
            trial = thread.submit(run, case, target="test_a.py::test_pass").result()
        assert (trial.problem, trial.forked) == (None, True)
