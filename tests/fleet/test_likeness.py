"""What a report says of CI's machine beside ours."""

from dataclasses import replace

import pytest

from tests.fleet.hosts import CPU
from triage.codec import load
from triage.evidence.model import Evidence
from triage.fleet.machines import Placement, Seat
from triage.investigation.dossier import Dossier, Request
from triage.investigation.rounds import inputs_of, workplace_of
from triage.jobs.experiments import Device
from triage.logs.model import Environment
from triage.logs.reader import read_log
from triage.reports.machines import comparison
from triage.settings import Configuration

REQUEST = Request("main", CPU.interpreters["*"], "Linux")
ROW = "|   0  {}    Off |   00000000:41:00.0 Off |      Off |\n"
UNKNOWN, LIKE = "No difference from CI's is known.", "Ours is like CI's in all that the log shows."
OTHER_MODEL = "Ours differs from CI's in its GPU model."


def logged(tmp_path, text):
    (tmp_path / "job.log").write_text(text)
    return read_log(tmp_path / "job.log").environment


def verdict_on(ci, model):
    seat = Seat(Placement(), "kind", "Linux", (), (Device("cuda", model),))
    return comparison(Dossier(replace(REQUEST, evidence=Evidence(environment=ci), seat=seat)))[0]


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
    stored = load(Environment, {"family": "cuda", "device": "NVIDIA A100-SXM"})
    assert verdict_on(stored, "NVIDIA A100-SXM4-40GB").text == UNKNOWN
    settings = Configuration()
    place = workplace_of(settings, settings.repository(None), REQUEST.interpreters)
    before, now = (
        inputs_of(replace(REQUEST, evidence=Evidence(environment=ci)), place, settings.model)
        for ci in (stored, logged(tmp_path, ROW.format("NVIDIA A100-SXM...")))
    )
    assert before == now
