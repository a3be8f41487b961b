"""Real rounds on hosts with stand-in vendor tools."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from tests.real_parts import require, require_module
from tests.service.fleet.hosts import NO_LOCAL_RUNNER, Host, disable, drive, report, waiting
from tests.standin_vendors import MASKS, MODELS
from triage.analysis.diagnosis.detector import Likelihood, Reproducer
from triage.analysis.jobs.arms import Arm
from triage.base.errors import InputError
from triage.service.fleet.maintenance import expire_silent_runners
from triage.service.fleet.routing import context_on_runner, round_context
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.state import Waiting
from triage.store.database import read_session
from triage.store.queries import fleet_status
from triage.store.queries.investigations import output_of
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.investigations import JobRow, RunRow
from workers.isolation import sandbox
from workers.isolation.mounts import SandboxPolicy, mount_arguments

OTHER_MODELS = {"cuda": "NVIDIA L4", "rocm": "AMD Instinct MI210", "xpu": "Intel(R) Arc(TM) A770"}


@pytest.fixture(autouse=True)
def few_runs(site, monkeypatch):
    """These tests are about where runs go, so a search tries only what CI did, and stops there."""
    site.configure(NO_LOCAL_RUNNER + "[fleet]\npatience_seconds = 0", publish=False)
    monkeypatch.setattr(
        "triage.analysis.diagnosis.reproduction._reproducers",
        lambda *_: [Reproducer(Likelihood.SUSPECTED, lambda plain: [Arm("alone", plain, 5)])],
    )


def wanted(site):
    with read_session(site.service.database) as session:
        return [(each.what, each.investigations) for each in fleet_status.hardware_wanted(session)]


def until_reproduced(site, *hosts):
    site.settle()
    while (
        site.investigation().facts.reproduction is None
        or not site.investigation().facts.reproduction.hit
    ):
        assert sum(host.work() for host in hosts)
        site.settle()
    for host in hosts:
        host.worker.drain(0)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("family", "words"), [("cuda", "a CUDA GPU"), ("rocm", "a ROCm GPU"), ("xpu", "an XPU")]
)
def test_work_waits_for_its_family_prefers_cis_model_and_leaves_a_sick_card(site, family, words):
    model, driver = MODELS[family][:2]
    disable(site, family, model, driver)
    site.settle()
    assert site.investigation().stage == "queued"
    assert wanted(site) == [("a runner with an interpreter for acme/widgets", 1)]

    Host(site, "cpu")
    site.settle()
    assert site.investigation().outcome == "needs-hardware"
    assert wanted(site) == [(f"a runner with {words}", 1)]
    assert f"Start `triage runner` on a machine with {words}" in report(site)

    other = Host(site, "other", family, model=OTHER_MODELS[family], faulty=True)
    same = Host(site, "same", family)
    site.settle()
    assert wanted(site) == []
    assert [dispatch.queue for dispatch in waiting(site)] == [same.queue]

    same.vendors.make_sick(f"{family}:0")
    assert same.work() == 1
    until_reproduced(site, same, other)
    (bounced,) = site.rows(DispatchRow, queue=same.queue)
    assert (bounced.state, "out of service" in bounced.note) == ("withdrawn", True)
    assert site.investigation().facts.request.seat.cards[0].model == OTHER_MODELS[family]
    with read_session(site.service.database) as session:
        output = output_of(session, site.rows(RunRow, verdict="failed")[0].id)
        states = {
            r.name: r.state for r in fleet_status.runners(session, site.service.configuration)
        }
    mask = f"GPU-{other.vendors.cards['cuda:0'].uuid}" if family == "cuda" else "0"
    assert f"'{MASKS[family]}': '{mask}'" in output
    assert states == {"cpu": "idle", "local": "off", "other": "idle", "same": "sick"}
    assert "Ours differs from CI's in its GPU model" in report(site)


@pytest.mark.thorough
def test_each_kind_is_tried_once_and_a_failure_on_one_is_a_finding(site):
    disable(site, "cuda", "NVIDIA A10G", "550.54")
    first = Host(site, "new-driver", "cuda", model="NVIDIA A10G", driver="570.1")
    twins = [Host(site, name, "cuda", model="NVIDIA L4") for name in ("l4", "l4-too")]
    drive(site, first, *twins)
    assert site.investigation().outcome == "not-reproduced"
    assert len({dispatch.queue for dispatch in site.rows(DispatchRow)}) == 2
    text = report(site)
    assert "That was with driver 570.1, not CI's 550.54" in text
    assert "| Driver | 550.54 | 570.1 |" in text
    assert "| NVIDIA L4, driver 570.133.20 | in every way that was tried | 0 of 5 |" in text

    like_ci = Host(site, "old-driver", "cuda", model="NVIDIA A10G", driver="550.54", faulty=True)
    drive(site, first, *twins, like_ci)
    text = report(site)
    assert site.investigation().outcome == "diagnosed"
    assert "**It fails on one runner and passes on another.**" in text
    assert "failed on NVIDIA A10G, driver 550.54, and none of " in text
    # CI's runner label is not among ours.
    assert "No difference from CI's is known." in text
    (contrast,) = [visit for visit in site.investigation().facts.elsewhere.visits if visit.label]
    assert (contrast.seat.cards[0].driver, contrast.failed) == ("570.1", 0)
    rounds = {job.id: job.round for job in site.rows(JobRow)}
    runs = [(rounds[run.job_id], run.setup, run.key) for run in site.rows(RunRow)]
    assert len(runs) == len(set(runs))
    assert site.rows(RunRow)[-1].verdict == "failed"
    assert not [entry.waiting for entry in site.rows(AgendaRow) if entry.waiting]


def run_alone(site, host, context_of):
    """As a phase would: asked again once the job is answered."""
    while True:
        with ExitStack() as cleanups:
            case = context_of(ReconcileContext(site.service, 1, cleanups)).case(
                site.investigation().facts
            )
            try:
                return case.compare(Arm("alone", replace(case.plain, fresh=True)))[0]
            except Waiting:
                assert host.work() == 1


@pytest.mark.thorough
def test_a_finished_round_runs_on_a_named_runner_and_outlives_its_own(site):
    disable(site)
    own = Host(site, "own")
    drive(site, own)
    python, setup = own.vendors.python, site.rows(RunRow)[0].setup
    assert run_alone(site, own, round_context).passed == 1
    own.worker.drain(0)

    other = Host(site, "other", faulty=True)
    there = run_alone(site, other, lambda work: context_on_runner(work, "Other", None))
    assert (there.failed, there.arm.conditions.python) == (1, python)
    stored = site.rows(RunRow)[-1]
    assert stored.setup != setup and stored.trial["conditions"]["python"] == other.vendors.python
    assert site.investigation().run_ids[there.runs[0].key] == stored.id
    assert run_alone(site, own, round_context).passed == 1
    with pytest.raises(InputError, match="no runner is called 'h100'; the runners are: other, own"):
        run_alone(site, other, lambda work: context_on_runner(work, "h100", None))

    own.register(leaving=True)
    assert run_alone(site, other, round_context).failed == 1
    assert site.investigation().outcome == "not-reproduced"
    assert "That machine has since gone" in report(site)

    own.register()
    assert run_alone(site, own, lambda work: context_on_runner(work, "own", None)).passed == 1
    assert run_alone(site, own, round_context).passed == 1
    assert "That machine has since gone" not in report(site)
    other.worker.drain(0)


def test_a_round_whose_runners_are_gone_waits_and_then_starts_again(site):
    site.ask()
    old = Host(site, "box")
    site.settle()
    old.register(leaving=True)
    expire_silent_runners(site.service)
    site.settle()
    assert wanted(site) == [("a runner with an interpreter for acme/widgets", 1)]
    assert [dispatch.state for dispatch in site.rows(DispatchRow)] == ["withdrawn"]
    upgraded = Host(site, "new-box")
    site.settle()
    assert [dispatch.queue for dispatch in waiting(site)] == [upgraded.queue]
    assert "its runners are gone" in site.investigation().transitions[-1].reason
    assert wanted(site) == []


@pytest.mark.thorough
def test_cis_image_is_surveyed_and_then_used(site):
    require(sandbox.available(), sandbox.why_unavailable())
    image = "ghcr.io/acme/ci:7"

    def settings(host):
        folder, system = Path(host.vendors.python).parents[1], Path(sys._base_executable).parents[1]
        launcher = ["bwrap", "--dev", "/dev", "--proc", "/proc", "--ro-bind", str(folder), "/image"]
        launcher += [
            *mount_arguments(SandboxPolicy((system,)))[:-2],
            "--ro-bind {readable} {readable}",
        ]
        launcher += ["--bind {writable} {writable}", "--"]
        pythons = ["/image/bin/python"]
        return {"containers": {"images": [image], "launcher": launcher, "pythons": pythons}}

    disable(site, image=image)
    hosts = Host(site, "bare"), Host(site, "engine", faulty=True, settings=settings)
    until_reproduced(site, *hosts)
    request = site.investigation().facts.request
    assert [known.path for known in request.interpreters] == ["/image/bin/python"]
    assert {run.trial["image"] for run in site.rows(RunRow)} == {image}
    assert "launcher" in request.seat.unsafe
    assert f"| Image | `{image}` | `{image}` |" in report(site)


@pytest.mark.thorough
def test_an_image_whose_pytorch_cannot_use_the_card_is_left_out(site):
    require_module("torch")
    containers = {"images": ["acme/ci:*"], "launcher": ["env"], "pythons": [sys.executable]}
    disable(site, "cuda", *MODELS["cuda"][:2], image="acme/ci:7")
    host = Host(site, "box", "cuda", faulty=True, settings=lambda _: {"containers": containers})
    until_reproduced(site, host)
    assert {run.trial.get("image") for run in site.rows(RunRow)} == {None}
    assert "CI's image could not be used: PyTorch 2." in report(site)


@pytest.mark.thorough
def test_an_image_that_cannot_be_used_is_named_and_left_out(site):
    containers = {"images": ["acme/ci:*"], "launcher": ["env"], "pythons": ["no-such-python"]}
    disable(site, image="acme/ci:7")
    until_reproduced(
        site, Host(site, "box", faulty=True, settings=lambda _: {"containers": containers})
    )
    assert "differs from CI's in its image. CI's image could not be used" in report(site)
