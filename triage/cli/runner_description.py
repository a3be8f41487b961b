"""The output of `triage runner --describe`, as JSON and for a person."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from triage.analysis.jobs.machines import Machine
from triage.analysis.jobs.spec import Interpreter
from triage.base.document import Block, Bullets, Grid, Paragraph, code, listed
from triage.base.settings import Configuration
from triage.base.text import count
from workers.devices.host import HostDevices
from workers.isolation import sandbox
from workers.isolation.containers.engines import find_engine

_MIXED = {"usable": False, "reason": "it is beside another model, and needs a runner of its own"}


def describe_host(host: HostDevices, configuration: Configuration) -> dict[str, Any]:
    """Return the JSON for the sandbox, the engine and every card that a tool lists.

    A card's `reason` says why it is not `usable`, or is `sick`.
    """
    usable = [
        asdict(card.device)
        | {"name": card.name, "usable": True, "sick": bool(card.sick), "reason": card.sick}
        | (_MIXED if card.device.family in host.mixed else {})
        for card in host.health()
    ]
    unusable = [
        asdict(card.device)
        | {"name": card.name, "usable": False, "sick": None, "reason": card.why_unusable}
        for card in host.unusable
    ]
    return {
        "devices": usable + unusable,
        "sandbox": configuration.sandbox.enabled and sandbox.available(),
        "engine": find_engine(configuration.containers),
        "problems": list(host.problems),
    }


def runner_report(described: dict[str, Any], machine: Machine) -> Iterator[Block]:
    """Yield the report for a person, from the JSON description and the advertised machine."""
    offered = count(len(machine.devices), "card") if machine.devices else "no GPU"
    yield Paragraph(f"{machine.system}. Queue {code(machine.queue)}.", f"It offers {offered}.")
    if cards := described["devices"]:
        yield Grid(("Card", "Model", "Driver", "MiB", "State"), tuple(map(_card, cards)))
    facts = [
        f"For {'any repository' if source == '*' else source}: "
        + listed(_python(each, machine) for each in interpreters)
        for source, interpreters in machine.interpreters.items()
    ]
    facts.append(f"Labels: {listed(map(code, machine.labels), 20) or 'none'}")
    facts.append(f"No sandbox: {machine.unsandboxed}" if machine.unsandboxed else "Sandboxed")
    if machine.images:
        facts.append(f"Images, with {described['engine']}: {listed(map(code, machine.images))}")
    yield Bullets((*facts, *described["problems"]))


def _python(interpreter: Interpreter, machine: Machine) -> str:
    words = f"Python {interpreter.version} at {code(interpreter.path)}"
    if (families := machine.confined_to.get(interpreter.path)) is None:
        return words
    return f"{words} ({listed(('cpu', *families))} only)"


def _card(card: dict[str, Any]) -> tuple[str, ...]:
    facts = (card["name"], card["model"], card["driver"], card["memory_mib"])
    state = "sick: " * bool(card["sick"]) + (card["reason"] or "ready")
    return *(str(fact or "not known") for fact in facts), state
