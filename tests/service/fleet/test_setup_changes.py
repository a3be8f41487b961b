"""Runs prove something only beside others from the same machine, cards, packages and settings."""

import os
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest

from tests.service.fleet.hosts import CPU, Host
from triage.analysis.diagnosis.reproduction import Reproduction
from triage.analysis.facts.hardware import this_machine
from triage.analysis.facts.results import Facts, Request
from triage.analysis.gate.checks import Submission
from triage.analysis.jobs.arms import Arm, Run, Tally
from triage.analysis.jobs.experiments import Device, SearchResult
from triage.analysis.jobs.machines import LOCAL, Assignment, CrossChecks, Placement
from triage.analysis.jobs.spec import VERSION, JobSpec
from triage.analysis.jobs.trials import Conditions
from triage.base.codec import digest, dump
from triage.base.errors import InputError
from triage.base.settings import Configuration
from triage.cli.foreground import device_masks
from triage.cli.service_setup import detect_runner_host
from triage.ingest.logs.model import Environment
from triage.investigation.groups import judge_at
from triage.investigation.rounds import job_config_for, setup_of
from triage.reports.machines import machine_finding
from triage.service.fleet.assignments import _survey, with_local_changes
from triage.service.fleet.cross_checks import _result_of
from triage.service.fleet.matching import Offer, RunnerChoice, rank_runners
from triage.service.fleet.routing import (
    _job_config,
    _round_requirements,
    assign_runner,
    round_context,
)
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.state import Waiting
from triage.service.scheduler.reconciler import reconcile
from triage.service.upstream.after_landing import _measure
from triage.store.tables.investigations import InvestigationRow, JobRow
from triage.store.tables.landings import LandingRow
from triage.store.tables.runners import store_runner

A10G, L4 = Device("cuda", "NVIDIA A10G", "550"), Device("cuda", "NVIDIA L4", "550")
PLACE = job_config_for(Configuration(), Configuration().repository(None), CPU.interpreters["*"])
REQUEST = Request("main", PLACE.interpreters, "Linux")


def setup_on(placement, *cards, has_cards=True):
    seat = Assignment(placement, "kind", "Linux", PLACE.interpreters, cards, has_cards=has_cards)
    return setup_of(replace(REQUEST, placement=placement, seat=seat), PLACE)


def test_other_cards_are_another_setup_and_the_command_lines_is_as_released():
    settings = (PLACE.repository.variables, PLACE.repository.prepare, PLACE.sandbox)
    # The release's Interpreter had no such field.
    pythons = [
        {k: v for k, v in each.items() if k != "hooked"} for each in dump(PLACE.interpreters)
    ]
    released = digest(pythons, PLACE.limits.run_seconds, PLACE.profile, *settings)
    assert (
        setup_of(REQUEST, PLACE) == setup_on(Placement(LOCAL, "cpu"), has_cards=False) == released
    )
    setups = [released, setup_on(Placement(LOCAL, "cpu"))]
    for queue in (LOCAL, "actions/gpu"):
        for cards in ([A10G], [L4], [replace(L4, driver="570")], [L4, L4]):
            setups.append(setup_on(Placement(queue, "cuda", len(cards)), *cards))
    assert len(set(setups)) == len(setups)


def test_machines_are_compared_only_under_the_same_conditions_at_the_same_commit():
    def tally(verdict, runs, commit="main", **more):
        arm = Arm("alone", Conditions(commit, f"/{verdict}/python", "test_a", **more))
        return Tally(arm, tuple(Run(digest(arm, n), verdict, n) for n in range(runs)))

    def finding(*there):
        seat, hit = Assignment(Placement(), "kind", "Linux", ()), tally("failed", 5)
        visits = CrossChecks((_result_of(seat, "main", there, None),))
        known = {"reproduction": Reproduction(None, SearchResult((hit,), hit)), "elsewhere": visits}
        return machine_finding(Facts(replace(REQUEST, seat=seat), **known))

    others = (tally("passed", 50, "older"), tally("passed", 50, before=("test_b",)))
    assert finding(*others) is None
    assert "none of 1 on Linux. That could be luck" in finding(*others, tally("passed", 1)).text
    assert "luck" not in finding(tally("passed", 5, seed=7)).text


def test_a_stand_in_has_the_system_that_the_test_fails_on():
    evidence = replace(REQUEST.evidence, environment=Environment(system="macos"))
    seat = Assignment(Placement("mac", "cpu"), "kind", "Darwin", (), os="macos")
    need = _round_requirements(replace(REQUEST, evidence=evidence, seat=seat))
    offers = [Offer(name, name, replace(CPU, os=name)) for name in ("linux", "macos")]
    assert [option.offer.name for option in rank_runners(need, offers)] == ["macos"]


@pytest.mark.thorough
def test_nothing_is_proved_under_settings_with_which_the_test_does_not_fail(site):
    site.proved()
    # With a planner that ignores the leaked variable, it passes patched or not.
    build = "mkdir planner && echo 'block_size = lambda: 128' > planner/__init__.py"
    site.configure(repository=f'prepare = "{build}"', publish=False)
    site.settle()
    investigation = site.investigation()
    with ExitStack() as cleanups:
        ctx = ReconcileContext(site.service, 1, cleanups)
        context, patch = round_context(ctx), Submission(investigation.fix.patch)
        assert context.moved
        (check,) = judge_at(context, investigation.facts, investigation.base, patch).checks
        assert (check.name, check.passed, check.refuses) == ("failed before", None, True)
        assert "with other packages, cards or settings" in check.detail
        assert _measure(ctx, LandingRow(main=investigation.base)) == (None, check.detail)


@pytest.mark.thorough
def test_a_service_that_moves_to_another_processor_reuses_none_of_its_runs(site, monkeypatch):
    def setup_and_words(system):
        site.configure(publish=False)
        monkeypatch.setattr("triage.cli.service_setup.this_machine", lambda: system)
        site.settle()
        with ExitStack() as cleanups:
            ctx = ReconcileContext(site.service, 1, cleanups)
            anew = assign_runner(ctx)
            return setup_of(anew, _job_config(ctx, anew)), round_context(ctx).moved

    site.proved()
    first, row = this_machine(), site.rows(InvestigationRow)[0]
    assert setup_and_words(first) == (row.setup, None)
    setup, words = setup_and_words("Linux, Graviton")
    assert setup != row.setup and words == "on Linux, Graviton, in place of the first machine"
    assert setup_and_words("Linux, Graviton") == (setup, words)
    assert setup_and_words(first) == (row.setup, None)


def test_an_unfinished_round_starts_again_under_other_settings_or_packages(site):
    site.configure(publish=False)
    site.ask()

    def look(machine):
        site.service.job_wait_slots = threading.Semaphore(0)
        with site.service.database.begin() as session:
            store_runner(session, LOCAL, LOCAL, machine)
        reconcile(site.service, 1)
        return site.rows(InvestigationRow)[0].round

    assert (look(CPU), look(CPU)) == (1, 1)
    upgraded = (replace(CPU.interpreters["*"][0], packages="newer"),)
    assert look(machine := replace(CPU, interpreters={"*": upgraded})) == 2
    assert site.investigation().facts.request.interpreters == upgraded
    site.configure(repository="prepare = 'make'", publish=False)
    assert (look(machine), look(machine)) == (3, 3)
    assert "the set-up has changed" in site.investigation().transitions[-1].reason


def test_a_runner_refuses_a_job_for_cards_or_packages_that_it_no_longer_has(site):
    host = Host(site, "box", "cuda")
    runner_host, machine = host.runner_host, host.runner_host.machine
    (python,) = machine.interpreters["*"]
    place = replace(PLACE, interpreters=(python,), family="cuda", cards=machine.devices)

    def take(**changes):
        return runner_host.adapt_job(JobSpec(VERSION, "Observe", {}, replace(place, **changes)))

    assert take().workplace.cards == machine.devices
    with pytest.raises(InputError, match="cards or their driver have changed"):
        take(cards=(L4,), image="acme/ci:7")
    own = str(host.vendors.folder)
    folder = next(f for f in python.folders if f.startswith(own) and f.endswith("site-packages"))
    os.mkdir(f"{folder}/numpy-9.dist-info")
    with pytest.raises(InputError, match=r"the packages of .* have changed"):
        take()


def test_a_runner_refuses_a_job_once_the_images_name_stands_for_other_packages(site, monkeypatch):
    def settings(host):
        """Its `run` starts the entry point on the host."""
        docker, folder = host.vendors.folder / "bin/docker", host.vendors.folder
        start = (
            f'while [ "$1" != acme/ci:7 ]; do shift; done; shift; exec {host.vendors.python} "$@"'
        )
        docker.write_text(f'#!/bin/sh\ncase "$1" in image) ls {folder};; run) {start};; esac\n')
        docker.chmod(0o755)
        return {"containers": {"images": ["acme/ci:*"], "engine": "docker", "pythons": ["python"]}}

    host = Host(site, "box", settings=settings)
    monkeypatch.setenv("PATH", host.vendors.variables["PATH"])
    (python,) = host.runner_host.survey("acme/ci:7").machine.interpreters["*"]
    job = JobSpec(VERSION, "Observe", {}, replace(PLACE, interpreters=(python,), image="acme/ci:7"))
    assert host.runner_host.adapt_job(job).workplace.image == "acme/ci:7"
    (packages,) = host.vendors.folder.glob("python/lib/*/site-packages")
    (packages / "numpy-9.dist-info").mkdir()
    (host.vendors.folder / "another-id").touch()
    with pytest.raises(InputError, match="acme/ci:7 has other packages here"):
        host.runner_host.adapt_job(job)


def test_a_runner_that_starts_again_is_asked_anew_what_its_image_holds(site):
    site.configure(publish=False)
    site.proved()
    host = Host(site, "box")
    option = RunnerChoice(
        Offer("box", host.queue, host.runner_host.machine), Placement(host.queue, image="a")
    )

    def surveys_so_far():
        site.service.job_wait_slots = threading.Semaphore(0)
        with ExitStack() as cleanups, suppress(Waiting):
            ctx = ReconcileContext(site.service, 1, cleanups)
            _survey(ctx, ctx.request(), option)
        return len(site.rows(JobRow, experiment="Survey"))

    assert (surveys_so_far(), surveys_so_far()) == (1, 1)
    host.register(first=True)
    assert (surveys_so_far(), surveys_so_far()) == (2, 2)


def test_the_service_reuses_the_command_lines_runs_only_under_the_same_mask(monkeypatch):
    def setup_under(mask):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", mask)
        local = replace(CPU, masks=detect_runner_host(Configuration()).machine.masks)
        return setup_of(with_local_changes(begun, local), PLACE)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    begun = replace(REQUEST, masks=device_masks())
    assert setup_under("1") == setup_of(begun, PLACE) != setup_under("0")
