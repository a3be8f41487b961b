"""Which runner gets the work, as a pure function."""

from dataclasses import replace
from itertools import permutations

import pytest

from triage.analysis.facts.hardware import same_model
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.machines import LOCAL, Machine
from triage.analysis.jobs.spec import Interpreter
from triage.ingest.logs.model import Environment
from triage.service.fleet.matching import Offer, RunnerRequirements, rank_runners, with_fallbacks

PYTHONS = {"acme/widgets": (Interpreter("/bin/python", "3.12.1"),)}
IMAGE = "ghcr.io/acme/ci:1"


def offer(name, *cards, **machine):
    return Offer(name, name, Machine("Linux", PYTHONS, cards, **machine), cards)


def need(family=None, count=1, **ci):
    return RunnerRequirements(
        "Acme/Widgets", Environment(**ci), (family,) if family else (), family, count
    )


def order(wanted, offers):
    return [option.offer.name for option in rank_runners(wanted, offers)]


@pytest.mark.parametrize("family", ["cuda", "rocm", "xpu"])
def test_label_then_model_and_driver_then_model_then_family(family):
    offers = [
        offer("label", Device(family, "Other", "1"), labels=("Linux.GPU",)),
        offer("driver", Device(family, "Model", "2")),
        offer("model", Device(family, "Model", "1")),
        offer("family", Device(family, "Other", "2")),
    ]
    unfit = [offer("cpu", labels=("linux.gpu",)), offer("apple", Device("mps", "Model", "2"))]
    wanted = need(family, runner="linux.gpu", device="model", driver="2")
    for shuffled in permutations(offers):
        assert order(wanted, [*unfit, *shuffled]) == ["label", "driver", "model", "family"]


def test_only_runners_that_can_serve():
    card = Device("cuda", "A")
    able = offer("able", card, card)
    offers = [
        able,
        offer("one card", card),
        replace(offer("one sick", card, card), healthy=(card,)),
        replace(
            able, name="other project", machine=replace(able.machine, interpreters={"a/b": ()})
        ),
        offer("a mac", card, card, os="macos"),
    ]
    (only,) = rank_runners(replace(need("cuda", 2), systems=("linux",)), offers)
    assert (only.offer.name, only.placement.family, only.placement.device_count) == (
        "able",
        "cuda",
        2,
    )


def test_mig_instances_serve_no_distributed_test():
    split = offer("split", *[Device("cuda", "NVIDIA A100 MIG 1g.5gb")] * 2)
    assert (order(need("cuda"), [split]), order(need("cuda", 2), [split])) == (["split"], [])


def test_cpu_work_takes_a_gpu_runner_last_and_none_of_its_cards():
    found = rank_runners(need(), [offer("gpu", Device("cuda")), offer(LOCAL), offer("cpu")])
    assert [(option.offer.name, option.placement.family) for option in found] == [
        ("cpu", "cpu"),
        (LOCAL, "cpu"),
        ("gpu", "cpu"),
    ]


def test_a_test_that_may_fail_anywhere_still_prefers_cis_family():
    hinted = replace(need(), hinted="xpu")
    offers = [offer("cpu"), offer("cuda", Device("cuda")), offer("xpu", Device("xpu"))]
    assert order(hinted, offers) == ["xpu", "cpu", "cuda"]


def test_without_the_hardware_a_cpu_is_left():
    found = [order(lesser, [offer("cpu")]) for lesser in with_fallbacks(need("rocm"))]
    assert found == [[], [], ["cpu"]]


def test_cis_image_is_used_only_where_it_is_allowed():
    offers = [
        offer("other", images=("ghcr.io/other/*:*",)),
        offer("ok", images=("ghcr.io/acme/*:*",)),
    ]
    found = rank_runners(need(image=IMAGE), offers)
    assert [(option.offer.name, option.placement.image) for option in found] == [
        ("ok", IMAGE),
        ("other", None),
    ]


def test_a_runner_that_may_be_restarting_comes_after_those_that_are_here():
    offers = [replace(offer("same", Device("cuda", "A")), away=True), offer("here", Device("cuda"))]
    assert order(need("cuda", device="A"), offers) == ["here", "same"]


def test_a_machine_that_is_known_only_by_its_label():
    unknown = [
        Offer(label, label, Machine("", {"*": ()}, labels=(label,), described=False))
        for label in ("linux.rocm.gpu.2", "linux.rocm.gpu.mi300.1", "linux.2xlarge")
    ]
    offers = [*unknown, offer("ours", Device("rocm"))]
    assert order(need("rocm", runner="linux.rocm.gpu.2"), offers) == [
        "linux.rocm.gpu.2",
        "ours",
        "linux.rocm.gpu.mi300.1",
    ]


def test_equals_share_the_files_and_each_file_stays_with_one():
    offers = [offer("a"), offer("b")]
    chosen = [order(replace(need(), file=f"test_{n}.py"), offers)[0] for n in range(20)]
    assert set(chosen) == {"a", "b"}
    assert chosen == [
        order(replace(need(), file=f"test_{n}.py"), offers[::-1])[0] for n in range(20)
    ]


def test_only_identical_machines_share_a_queue():
    machine = offer("a", Device("cuda", "NVIDIA H100 80GB HBM3", "570")).machine
    assert machine.queue == replace(machine).queue
    assert machine.queue.startswith("cuda/nvidia-h100-80gb-hbm3-")
    upgraded = {"acme/widgets": (Interpreter("/bin/python", "3.12.1", "new packages"),)}
    others = ({"interpreters": upgraded}, {"devices": machine.devices * 2}, {"unsandboxed": "no"})
    assert len({machine.queue, *(replace(machine, **other).queue for other in others)}) == 4


@pytest.mark.parametrize(
    ("logged", "model", "same"),
    [
        ("NVIDIA A10G", "NVIDIA A10G", True),
        ("NVIDIA A10", "NVIDIA A10G", False),
        ("NVIDIA A100-SXM...", "NVIDIA A100-SXM4-40GB", True),
        ("NVIDIA RTX 6000 Ada Gene...", "NVIDIA RTX 6000 Ada Generation", True),
        ("NVIDIA GeForce ...", "NVIDIA GeForce RTX 3090", True),
        ("NVIDIA GeForce RTX 4070 ...", "NVIDIA GeForce RTX 4070 Ti SUPER", True),
        ("NVIDIA GeForce RTX 4070 ...", "NVIDIA GeForce RTX 4070", False),
        ("NVIDIA RTX A500", "NVIDIA RTX A5000", False),
        ("gfx942", "AMD Instinct MI300X", True),
        ("gfx90a", "AMD Instinct MI300X", False),
        (None, None, False),
    ],
)
def test_a_logs_name_for_a_card(logged, model, same):
    assert same_model(logged, Device("rocm", model, architecture="gfx942")) is same
