"""A host whose cards of one family are not all alike."""

import re
from dataclasses import replace

import pytest

from triage.analysis.facts.results import Facts, Request, Target
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.trials import Conditions
from triage.base.profile import Profile
from triage.base.settings import Configuration
from triage.cli.checks.machine import _devices
from triage.cli.service_setup import detect_runner_host
from triage.ingest.issues.model import DisabledTest
from triage.ingest.logs.model import Environment
from triage.reports.machines import comparison, machines_in_one_line, unlike_ci_caveat
from workers.devices.host import HostDevices

T4, L4 = Device("cuda", "Tesla T4", "550"), Device("cuda", "NVIDIA L4", "550")
GENERIC = {"model": "AMD Radeon Graphics"}


@pytest.mark.parametrize(
    ("family", "one", "other"),
    [
        ("cuda", {}, {"model": "NVIDIA L4"}),
        ("cuda", {}, {"instances": ("3g.40gb",)}),
        ("rocm", GENERIC, GENERIC | {"architecture": "gfx1201"}),
        ("rocm", {}, {"memory_mib": 98296}),
        ("xpu", {"tiles": 2}, {"model": "Intel(R) Arc(TM) B580 Graphics"}),
    ],
)
def test_each_mask_in_the_remedy_gives_a_runner_one_model(vendors, monkeypatch, family, one, other):
    def runner_host():
        settings = {"repositories": {"*": {"pythons": [vendors.python]}}}
        return detect_runner_host(Configuration.model_validate(settings), is_local=False)

    names = [name for facts in (one, other, one) for name in vendors.add(family, **facts)]
    whole = runner_host()
    (remedy,) = whole.problems
    assert whole.machine.devices == () and ("warning", remedy) in _devices(whole.host)
    parts = {}
    for variable, mask in re.findall(r"(\w+)=(\S+) for", remedy):
        monkeypatch.setenv(variable, mask)
        part = runner_host()
        assert part.problems == [] and len(set(part.machine.devices)) == 1
        parts[part.machine.queue] = sorted(card.name.partition(".")[0] for card in part.cards())
    assert sorted(parts.values()) == [[names[0], names[2]], [names[1]]]


def test_a_card_with_ecc_is_the_same_model(vendors):
    vendors.add("cuda", memory_mib=16384)
    vendors.add("cuda", memory_mib=15360)
    assert HostDevices.detect((), Profile()).mixed == {}


def test_in_the_foreground_a_masks_numbers_mean_what_they_did_to_us(vendors, monkeypatch):
    def variables():
        with HostDevices.detect((), Profile()).lease(None) as lease:
            return lease.grant.variables

    vendors.add("cuda", 2)
    vendors.add("xpu", 2, tiles=2)
    assert variables() == {}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setenv("ZE_AFFINITY_MASK", "1")
    monkeypatch.setenv("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE")
    assert variables() == {
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE",
    }


def dossier_on(cards, **ci):
    request = Request("main", (), "Linux", test=DisabledTest("test_a", "TestA"))
    evidence = replace(request.evidence, environment=Environment(**ci))
    target = Target(Conditions("main", "python"), devices=cards)
    return Facts(replace(request, evidence=evidence), target=target)


def test_a_report_names_every_card_that_the_command_lines_runs_may_have_taken():
    among = dossier_on((T4, L4, L4), family="cuda", device="NVIDIA L4", driver="550")
    assert "on Linux, Tesla T4 or NVIDIA L4." in machines_in_one_line(among)
    assert comparison(among)[0].text == "No difference from CI's is known."
    assert "Tesla T4 or NVIDIA L4, so perhaps not on CI's" in unlike_ci_caveat(among)
    unlike = dossier_on((T4, L4), family="cuda", device="NVIDIA A10G")
    assert "on Tesla T4 or NVIDIA L4, not on CI's NVIDIA A10G" in unlike_ci_caveat(unlike)
    intel = dossier_on((T4, Device("xpu", "Arc", "17")), family="xpu", device="Arc", driver="17")
    assert "Tesla" not in machines_in_one_line(intel) and unlike_ci_caveat(intel) is None
