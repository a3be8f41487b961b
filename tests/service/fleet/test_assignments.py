"""Which of a runner's interpreters a round gets, and which runners count as tried."""

from dataclasses import replace

import pytest

from tests.service.fleet.hosts import CPU, Host
from tests.standin_vendors import python_without_torch
from triage.analysis.facts.results import Conclusion, Facts, Request
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.machines import LOCAL, CrossCheck, CrossChecks
from triage.ingest.logs.model import Environment
from triage.service.fleet.assignments import first_assignment, with_assignment
from triage.service.fleet.cross_checks import _untried
from triage.service.fleet.matching import Offer, RunnerRequirements, rank_runners

CPU_BUILD = "__version__ = '2.9.0+cpu'\nclass version: cuda = hip = None\n"
CUDA_BUILD = """
__version__ = "2.9.0+cu128"
class version: cuda, hip = "12.8", None
class Card: name = "NVIDIA A10G"
class cuda:
    is_available, init, device_count = lambda: True, lambda: None, lambda: 1
    get_device_properties = lambda _: Card
class Tensor:
    __add__, sum, item = lambda a, _: a, lambda a: a, lambda _: 4
ones = lambda *_, **__: Tensor()
"""


def python_with(folder, torch):
    python = python_without_torch(folder)
    next(folder.glob("lib/*/site-packages")).joinpath("torch.py").write_text(torch)
    return python


def test_a_round_on_a_card_gets_only_the_interpreters_that_can_use_it(site, tmp_path):
    cpu, gpu = python_with(tmp_path / "cpu", CPU_BUILD), python_with(tmp_path / "gpu", CUDA_BUILD)
    sections = {"acme/both": {"pythons": [cpu, gpu]}, "acme/cpu": {"pythons": [cpu]}}
    host = Host(
        site, "box", "cuda", model="NVIDIA A10G", settings=lambda _: {"repositories": sections}
    )
    machine = host.runner_host.machine

    def pythons(source, *families, hinted=None):
        need = RunnerRequirements(source, Environment(), families, hinted)
        choices = rank_runners(need, [Offer("box", host.queue, machine, machine.devices)])
        seat = first_assignment(None, Request("main", (), "", source), choices)
        return seat and [each.path for each in seat.interpreters]

    assert pythons("acme/both", "cuda") == [gpu]
    assert pythons("acme/both") == [cpu, gpu]
    assert pythons("acme/cpu", "cuda") is None
    assert pythons("acme/cpu", hinted="cuda") == [cpu]


A10G = replace(CPU, devices=(Device("cuda", "NVIDIA A10G", "550"),))


def offer(queue, machine=A10G):
    return Offer(queue, queue, machine, machine.devices)


def assignment_on(offer):
    need = RunnerRequirements(None, Environment(), ("cuda",))
    return first_assignment(None, Request("main", (), ""), rank_runners(need, [offer]))


def untried(own, offers, *visits):
    request = with_assignment(Request("main", (), ""), assignment_on(own))
    lacking = Conclusion("needs-hardware", "cuda")
    facts = Facts(request, conclusion=lacking, elsewhere=CrossChecks(visits))
    return [option.offer.queue for option in _untried(facts, offers)]


def test_a_test_that_never_ran_goes_once_to_each_queue_of_the_same_kind():
    first, second = offer("first"), offer("second")
    assert untried(first, [first]) == []
    assert untried(first, [first, second]) == ["second"]
    assert untried(second, [first, second], CrossCheck(assignment_on(first), "main")) == []


@pytest.mark.parametrize(
    ("showed", "left"),
    [
        ({"runs": 5}, []),
        ({"problem": "it fails there in another way"}, []),
        ({"problem": "the runner time was spent"}, []),
        ({"problem": "it is skipped there"}, ["third"]),
    ],
)
def test_a_kind_has_been_tried_once_the_test_ran_on_it(showed, left):
    offers = [offer("first"), offer("second"), offer("third")]
    assert (
        untried(offers[0], offers, CrossCheck(assignment_on(offers[1]), "main", **showed)) == left
    )


def test_the_services_own_runner_is_tried_again_with_other_packages():
    mended = replace(A10G, interpreters={"*": (replace(CPU.interpreters["*"][0], packages="2"),)})
    assert untried(offer(LOCAL), [offer(LOCAL)]) == []
    assert untried(offer(LOCAL), [offer(LOCAL, mended)]) == [LOCAL]
