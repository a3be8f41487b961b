import json
import sys

import pytest

from tests.real_parts import require_module
from tests.standin_vendors import MASKS
from triage.analysis.jobs.experiments import Device
from triage.base.profile import Profile
from triage.base.settings import Configuration, ProfileSettings
from triage.cli.runner_description import describe_host
from workers.devices import nvidia, tools
from workers.devices.host import HostDevices
from workers.isolation.sandbox import device_files

PROFILE = Profile.extended_by(ProfileSettings())
H100 = Device("cuda", "NVIDIA H100 80GB HBM3", "570.133.20", 81559, "sm_90")
MI300 = Device("rocm", "AMD Instinct MI300X", "6.12.12", 196592, "gfx942")
MAX = Device("xpu", "Intel(R) Data Center GPU Max 1100", "I915_24.6.12_PSB_240823.13", 49152)


def detect(*pythons):
    return HostDevices.detect(pythons, PROFILE)


def granted(family, count=1):
    with detect().lease(family, count) as lease:
        return lease.grant


def prints(value, when=""):
    text = value if isinstance(value, str) else json.dumps(value)
    return f"case \"$*\" in {when}*) cat <<'END'\n{text}\nEND\nexit;; esac\n"


def test_all_three_families_are_found(vendors):
    for family in ("cuda", "rocm", "xpu"):
        vendors.add(family, 2)
    host = detect(vendors.python)
    assert host.devices == (H100, H100, MI300, MI300, MAX, MAX)
    assert (host.unusable, host.problems) == ((), ())


def test_a_host_without_a_card_starts_no_interpreter(vendors, tmp_path):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\ntouch {tmp_path}/started")
    python.chmod(0o755)
    host = detect(str(python))
    assert (host.devices, host.problems, (tmp_path / "started").exists()) == ((), (), False)
    vendors.add("cuda")
    assert "does not see it" in detect(str(python)).unusable[0].why_unusable
    assert (tmp_path / "started").exists()


@pytest.mark.thorough
def test_a_card_that_pytorch_cannot_use_is_described_and_not_offered(vendors):
    require_module("torch")
    # No host's PyTorch sees a card with this UUID.
    vendors.add("cuda")
    host = detect(vendors.python, sys.executable)
    (card,) = json.loads(json.dumps(describe_host(host, Configuration())))["devices"]
    assert card.items() >= {"family": "cuda", "model": H100.model, "usable": False}.items()
    assert (card["driver"], card["memory_mib"]) == ("570.133.20", 81559)
    assert card["reason"].startswith("PyTorch 2.") and sys.executable in card["reason"]
    assert (host.devices, host.devices_for(vendors.python)) == ((), (H100,))


def test_an_old_nvidia_driver_and_values_that_a_card_lacks(vendors):
    vendors.unknown_fields = ("compute_cap", "gpu_recovery_action")
    vendors.add("cuda", model="GRID T4, 16Q", memory_mib="[N/A]")
    host = detect()
    assert host.devices == (Device("cuda", "GRID T4, 16Q", "570.133.20"),)
    assert host.health()[0].sick is None
    vendors.make_sick("cuda:0")
    asked = len(vendors.calls)
    assert host.health()[0].sick == "nvidia-smi says: GPU requires reset"
    assert len(vendors.calls) == asked + 1


@pytest.mark.parametrize(
    ("signs", "sick"),
    [
        ("P8, 30, [N/A], [N/A]", None),
        ("P0, [Not Supported], 0, None\nWARNING: infoROM is corrupted at gpu 0000:1A:00.0", None),
        ("P0, 30, 2, None", "uncorrected memory errors since its last reset: 2"),
        ("P0, 30, 0, Drain and Reset", "its driver asks for this recovery: Drain and Reset"),
        ("[Unknown Error], 30, 0, None", "nvidia-smi says: Unknown Error"),
    ],
)
def test_each_nvidia_fault_makes_a_card_unhealthy(vendors, signs, sick):
    vendors.add("cuda")
    host = detect()
    card = f"0, GPU-{vendors.cards['cuda:0'].uuid}, {H100.driver}, Disabled"
    vendors.instead("nvidia-smi", prints(f"{card}, {signs}"))
    assert host.health()[0].sick == sick


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (None, {"driver": "580.65.06"}, "its driver is now 580.65.06"),
        (None, {"instances": ("7g.80gb",)}, "MIG instances have changed"),
        (("7g.80gb",), {"instances": ()}, "MIG instances have changed"),
        (("7g.80gb",), {"instances": None}, "MIG instances have changed"),
    ],
)
def test_a_card_that_is_no_longer_what_was_advertised_gets_no_job(vendors, before, after, words):
    vendors.add("cuda", instances=before)
    host = detect()
    assert host.health()[0].sick is None
    vars(vendors.cards["cuda:0"]).update(after)
    vendors.write()
    assert words in host.health()[0].sick


def test_an_intel_card_that_the_runtime_drops_takes_the_later_ones_with_it(vendors):
    vendors.add("xpu", 3)
    host = detect()
    vendors.make_sick("xpu:1")
    assert [card.sick for card in host.health()] == [
        None,
        "xpu-smi gives its state as survivability mode",
        "xpu:1 is not well (survivability mode), which moves its number",
    ]
    # As with a driver that is older than the tool.
    vendors.instead("xpu-smi", prints({"device_state": "unknown"}, "'discovery -d'"))
    assert not any(card.sick for card in host.health())


def test_a_driver_that_does_not_match_its_library(vendors):
    vendors.add("cuda")
    vendors.add("xpu")
    before = detect()
    said = "Failed to initialize NVML: Driver/library version mismatch"
    vendors.instead("nvidia-smi", f"echo '{said}'; echo 'NVML library version: 570.148'; exit 18")
    after = detect()
    assert after.devices == (MAX,) and said in after.problems[0]
    assert [said in (card.sick or "") for card in before.health()] == [True, False]


@pytest.mark.parametrize(
    ("family", "tool"), [("cuda", "nvidia-smi"), ("rocm", "amd-smi"), ("xpu", "xpu-smi")]
)
def test_a_tool_that_hangs_makes_its_cards_unhealthy(vendors, monkeypatch, family, tool):
    vendors.add(family)
    host = detect()
    monkeypatch.setattr(tools, "SECONDS", 0.1)
    vendors.instead(tool, "sleep 600")
    assert host.health()[0].sick == f"{tool} failed: it did not answer in 0.1 s"


@pytest.mark.parametrize(("family", "sick"), [("cuda", 1), ("rocm", 3), ("xpu", 3)])
def test_a_lost_card_takes_with_it_those_whose_numbers_may_move(vendors, family, sick):
    names = vendors.add(family, 3)
    host = detect()
    vendors.lose(names[1])
    faults = {card.name: card.sick for card in host.health() if card.sick}
    assert names[1] in faults and len(faults) == sick
    vendors.heal(names[1])
    assert not any(card.sick for card in host.health())


def test_mig_instances_serve_singly(vendors):
    vendors.add("cuda", instances=("3g.40gb", "1g.10gb+me"))
    vendors.add("cuda", instances=())
    host = detect(vendors.python)
    assert [device.model for device in host.devices] == [
        f"{H100.model} MIG 3g.40gb",
        f"{H100.model} MIG 1g.10gb+me",
    ]
    assert [(card.name, "no instance" in card.why_unusable) for card in host.unusable] == [
        ("cuda:1", True)
    ]
    with host.lease("cuda") as one, host.lease("cuda") as other:
        masks = {lease.grant.variables["CUDA_VISIBLE_DEVICES"] for lease in (one, other)}
    assert masks == {f"MIG-{vendors.cards['cuda:0'].uuid[:-1]}{index}" for index in (0, 1)}
    vendors.make_sick("cuda:0")
    assert all(card.sick for card in host.health())


def test_a_job_gets_only_its_own_nvidia_node(vendors, monkeypatch, tmp_path):
    vendors.add("cuda")
    vendors.add("rocm")
    (tmp_path / "0000:1a:00.0").mkdir()
    (tmp_path / "0000:1a:00.0/information").write_text("Model: \t\t H100\nDevice Minor: \t 1\n")
    monkeypatch.setattr(nvidia, "DRIVER_FOLDER", tmp_path)
    for name in ("nvidia0", "nvidia1", "nvidia10", "nvidiactl", "nvidia-uvm", "kfd", "dri"):
        (tmp_path / name).touch()

    def nodes(family):
        files = device_files(granted(family).nodes, str(tmp_path))
        return " ".join(node.removeprefix("/dev/") for node in files)

    assert [nodes(family) for family in ("cuda", "rocm", "cpu")] == [
        "nvidia-uvm nvidia1 nvidiactl",
        "dri kfd",
        "",
    ]


def test_rocminfo_stands_in_for_a_broken_amd_smi(vendors):
    vendors.add("rocm", 2)
    vendors.instead("amd-smi", "echo 'ModuleNotFoundError: amdsmi' >&2; exit 1")
    host = detect()
    assert host.devices == (MI300, MI300) and not any(card.sick for card in host.health())
    vendors.lose("rocm:0")
    assert host.health()[0].sick == "rocminfo lists 1 cards where it had 2"


def test_an_old_amd_smi_gets_its_order_and_its_names_from_rocminfo(vendors):
    vendors.add("rocm", model="AMD Instinct MI210", architecture="gfx90a")
    vendors.add("rocm")
    listed = [{"gpu": card.number, "bdf": card.bus} for card in vendors.cards.values()]
    asic = {"market_name": "Aldebaran", "target_graphics_version": "gfx9010"}
    facts = {"asic": asic, "driver": {"driver_version": "6.3.6"}}
    static = [{"gpu": 0, **facts, "vram": {"size": "65520 MB"}}, {"gpu": 1, "asic": "N/A"}]
    warning = "WARNING: User is missing the following required groups: render\n"
    vendors.instead(
        "amd-smi",
        prints(warning + json.dumps(listed), "list")
        + prints(static, "static")
        + prints({"error": "Parameter '--ecc' is invalid.", "code": -2}, "metric"),
    )
    assert detect().devices == (
        MI300,
        Device("rocm", "AMD Instinct MI210", "6.3.6", 65520, "gfx90a"),
    )
    assert [(card.name, card.selectors) for card in granted("rocm", 2).cards] == [
        ("rocm:1", ("0",)),
        ("rocm:0", ("1",)),
    ]


def test_amd_partitions_share_the_facts_and_the_errors_of_the_first(vendors):
    places = [(bus, partition) for bus in ("0b", "2c") for partition in (0, 1)]
    listed = [
        {"gpu": gpu, "bdf": f"0000:{bus}:00.{partition}", "node_id": gpu + 2}
        for gpu, (bus, partition) in enumerate(places)
    ]
    kernel = "Linuxversion6.14.0-9-generic(builder@example)(gcc14.2.0)#9SMP"
    first = {"asic": {"market_name": "MI350"}, "driver": {"version": kernel}}
    later = {"asic": {"market_name": "N/A"}, "driver": "N/A"}
    static = [{"gpu": gpu} | (later if gpu % 2 else first) for gpu in range(4)]
    counts = enumerate((0, "N/A", 5, "N/A"))
    metric = [{"gpu": gpu, "ecc": {"total_uncorrectable_count": n}} for gpu, n in counts]
    vendors.instead(
        "amd-smi",
        prints(listed, "list")
        + prints({"gpu_data": static}, "static")
        + prints({"gpu_data": metric}, "metric"),
    )
    host = detect()
    assert (host.devices, host.mixed) == ((Device("rocm", "MI350", "6.14.0-9-generic"),) * 4, {})
    assert [bool(card.sick) for card in host.health()] == [False, False, True, True]


@pytest.mark.parametrize(
    ("family", "operators", "cards", "mask"),
    [
        ("cuda", {"CUDA_VISIBLE_DEVICES": "2, 0"}, ["cuda:0", "cuda:2"], "GPU-{0},GPU-{2}"),
        ("cuda", {"CUDA_VISIBLE_DEVICES": "GPU-{1:.8},7,0"}, ["cuda:1"], "GPU-{1}"),
        ("cuda", {"CUDA_VISIBLE_DEVICES": ""}, [], None),
        ("rocm", {"HIP_VISIBLE_DEVICES": "2"}, ["rocm:0"], "2"),
        ("rocm", {"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "0"}, [], None),
        ("rocm", {"CUDA_VISIBLE_DEVICES": "0"}, ["rocm:2"], "0"),
        ("rocm", {"ROCR_VISIBLE_DEVICES": "GPU-{1:.8}"}, ["rocm:1"], "0"),
        ("rocm", {"ROCR_VISIBLE_DEVICES": "2,0", "HIP_VISIBLE_DEVICES": "1"}, ["rocm:2"], "1"),
        ("xpu", {"ZE_AFFINITY_MASK": "5,2,3"}, ["xpu:1", "xpu:2"], "2,3,5"),
        (
            "xpu",
            {"ZE_AFFINITY_MASK": "1.1,2", "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"},
            ["xpu:1", "xpu:2"],
            "1.1,2",
        ),
    ],
)
def test_the_operators_mask_holds(vendors, monkeypatch, family, operators, cards, mask):
    vendors.add(family, 3, tiles=2)
    uuids = [card.uuid for card in vendors.cards.values()]
    operators = {name: value.format(*uuids) for name, value in operators.items()}
    for name, value in operators.items():
        monkeypatch.setenv(name, value)
    host = detect()
    assert [card.name for card in host.health()] == cards
    assert [card.why_unusable.split()[0] in operators for card in host.unusable] == [True] * (
        3 - len(cards)
    )
    if cards:
        variables = granted(family, len(cards)).variables
        assert variables[MASKS[family]] == mask.format(*uuids)
        numbering = operators.keys() - MASKS.values()
        assert all(variables[name] == operators[name] for name in numbering)


def test_an_integrated_intel_gpu_is_counted_last(vendors):
    entries = [
        {"device_id": 0, "device_name": "UHD 770", "pci_bdf_address": "0000:00:02.0"},
        {"device_id": 1, "device_name": "Arc B580", "pci_bdf_address": "0000:03:00.0"},
    ]
    vendors.instead(
        "xpu-smi",
        prints({"device_list": entries}, "'discovery -j'")
        + prints({"memory_physical_size": "12216.00", "number_of_tiles": 1}, "'discovery -d 1'")
        + prints({"error": "device not found", "errno": 4}),
    )
    (card,) = granted("xpu").cards
    assert (card.device, card.selectors) == (Device("xpu", "Arc B580", None, 12216), ("0",))
