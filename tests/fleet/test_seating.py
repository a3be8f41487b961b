"""Which of a runner's interpreters a round gets, and which runners count as tried."""

from tests.fleet.hosts import Host
from tests.standin_vendors import python_without_torch
from triage.fleet.choosing import Need, Offer, options
from triage.fleet.seating import first_seat
from triage.investigation.dossier import Request
from triage.logs.model import Environment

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
    machine = host.premises.machine

    def pythons(source, *families, hinted=None):
        need = Need(source, Environment(), families, hinted)
        choices = options(need, [Offer("box", host.queue, machine, machine.devices)])
        seat = first_seat(None, Request("main", (), "", source), choices)
        return seat and [each.path for each in seat.interpreters]

    assert pythons("acme/both", "cuda") == [gpu]
    assert pythons("acme/both") == [cpu, gpu]
    assert pythons("acme/cpu", "cuda") is None
    assert pythons("acme/cpu", hinted="cuda") == [cpu]
