"""What a report says of CI's machine beside ours."""

import platform
from dataclasses import replace

import pytest

from tests.service.fleet.hosts import CPU
from triage.analysis.facts.results import Facts, Request
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.machines import Assignment, Machine, Placement
from triage.base.codec import digest, load
from triage.base.settings import Configuration
from triage.cli.service_setup import detect_runner_host
from triage.ingest.evidence.model import Evidence
from triage.ingest.logs.model import Environment
from triage.ingest.logs.reader import read_log
from triage.investigation.rounds import inputs_of, job_config_for
from triage.reports.machines import comparison, differences, unlike_ci_caveat
from triage.service.fleet.assignments import first_assignment, with_assignment
from triage.service.fleet.matching import Offer, RunnerChoice, RunnerRequirements, rank_runners

REQUEST = Request("main", CPU.interpreters["*"], "Linux")
ROW = "|   0  {}    Off |   00000000:41:00.0 Off |      Off |\n"
UNKNOWN, LIKE = "No difference from CI's is known.", "Ours is like CI's in all that the log shows."
OTHER_MODEL = "Ours differs from CI's in its GPU model."


def logged(tmp_path, text):
    (tmp_path / "job.log").write_text(text)
    return read_log(tmp_path / "job.log").environment


def verdict_on(ci, model):
    seat = Assignment(Placement(), "kind", "Linux", (), (Device("cuda", model),))
    return comparison(Facts(replace(REQUEST, evidence=Evidence(environment=ci), seat=seat)))[0]


@pytest.mark.parametrize(
    ("shown", "model", "words"),
    [
        ("NVIDIA RTX 6000 Ada Gene...", "NVIDIA RTX 6000 Ada Generation", UNKNOWN),
        ("NVIDIA GeForce ...", "NVIDIA GeForce RTX 3090", UNKNOWN),
        ("NVIDIA GeForce RTX 4070 ...", "NVIDIA GeForce RTX 4070 Ti SUPER", UNKNOWN),
        ("NVIDIA GeForce RTX 4070 ...", "NVIDIA GeForce RTX 4070", OTHER_MODEL),
        ("NVIDIA RTX A500", "NVIDIA RTX A5000", OTHER_MODEL),
        ("NVIDIA RTX A500", "NVIDIA RTX A500", LIKE),
    ],
)
def test_a_name_is_only_a_start_where_the_log_says_so(tmp_path, shown, model, words):
    ci = logged(tmp_path, ROW.format(shown))
    assert verdict_on(ci, model).text == words
    # A skip's condition is written from this one.
    assert ci.device == shown.rstrip(". ")


def test_a_later_line_completes_a_cut_name(tmp_path):
    others = "GPU 0: Tesla T4 (UUID: GPU-1)\nGPU 1: NVIDIA GeForce RTX 3090 (UUID: GPU-2)\n"
    ci = logged(tmp_path, ROW.format("NVIDIA GeForce ...") + others)
    assert verdict_on(ci, "NVIDIA GeForce RTX 4090").text == OTHER_MODEL


def test_a_name_that_was_stored_without_its_dots_is_the_same_evidence(tmp_path):
    stored = load(
        Environment,
        {"family": "cuda", "device": "NVIDIA A100-SXM", "device_as_logged": "NVIDIA A100-SXM..."},
    )
    assert verdict_on(stored, "NVIDIA A100-SXM4-40GB").text == UNKNOWN
    settings = Configuration()
    place = job_config_for(settings, settings.repository(None), REQUEST.interpreters)
    before, now = (
        inputs_of(replace(REQUEST, evidence=Evidence(environment=ci)), place, settings.model)
        for ci in (stored, logged(tmp_path, ROW.format("NVIDIA A100-SXM...")))
    )
    assert before == now


def on(architecture, *cards):
    machine = replace(CPU, devices=cards, architecture=architecture)
    return Offer(str(architecture), str(architecture), machine, cards)


def placed_on(offer, ci):
    request = replace(REQUEST, evidence=Evidence(environment=ci))
    return Facts(
        with_assignment(
            request,
            first_assignment(None, request, rank_runners(RunnerRequirements(None, ci), [offer])),
        )
    )


@pytest.mark.parametrize(
    ("runner", "job", "theirs"),
    [
        ("linux.arm64.m7g.4xlarge", None, "aarch64"),
        ("mt-l-arm64g3-16-62", None, "aarch64"),
        ("ubuntu-24.04-arm", None, "aarch64"),
        ("macos-m2-15", None, "aarch64"),
        ("i-07", "linux-jammy-aarch64-py3.10 / test", "aarch64"),
        ("linux.s390x", None, "s390x"),
        ("mt-l-x86aavx2-11-41-a10g", None, "x86_64"),
        ("lf.linux.2xlarge", "linux-jammy-aarch64-cross / build", "x86_64"),
        ("ubuntu-latest", None, "x86_64"),
        ("i-07", "warm-up / alarm", None),
        ("i-07", "x86-to-arm64 / test", None),
    ],
)
def test_another_architecture_is_a_difference(runner, job, theirs):
    ci = Environment(runner=runner, job_name=job)
    for ours in ("x86_64", "aarch64", None):
        differs = bool(theirs and ours and theirs != ours)
        assert differences(placed_on(on(ours), ci)) == ["architecture"] * differs


def test_a_pass_on_another_architecture_says_so():
    facts = placed_on(on("x86_64"), Environment(runner="linux.s390x"))
    assert "on x86_64, not on CI's s390x" in unlike_ci_caveat(facts)
    assert ("Architecture", "s390x", "x86_64") in comparison(facts)[1].rows


def test_cis_architecture_is_preferred():
    unasked = Machine("", {"*": ()}, labels=("linux.s390x",), described=False)
    offers = [on("x86_64"), on(None), on("aarch64", Device("cuda")), Offer("ci", "ci", unasked)]
    for job, name in (("linux-aarch64 / test", "aarch64"), ("linux-s390x / test", "ci")):
        assert (
            rank_runners(RunnerRequirements(None, Environment(job_name=job)), offers)[0].offer.name
            == name
        )


def test_the_architecture_is_recorded_and_changes_no_queue(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    machine = detect_runner_host(Configuration()).machine
    assert machine.architecture == "aarch64"
    assert machine.queue.endswith(digest(replace(machine, architecture=None))[:10])


def test_one_model_of_card_on_two_architectures_is_two_kinds():
    earlier, x86, arm = (
        RunnerChoice(on(name, Device("cuda", "H100")), Placement("queue", "cuda")).kind
        for name in (None, "x86_64", "aarch64")
    )
    assert earlier == x86 != arm
