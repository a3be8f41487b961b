"""AMD's cards, through amd-smi or else rocminfo.

amd-smi counts by PCI address. HIP counts by the kernel's node numbers, as rocminfo does, among the
cards that ROCR_VISIBLE_DEVICES has left. A card's partitions differ only in the PCI function.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from triage.analysis.jobs.experiments import Device
from triage.base.devices import Family
from workers.devices import tools
from workers.devices.cards import Card, bus_mark, chosen_by
from workers.devices.tools import ToolError, ToolUnresponsive, number, text

_RUNTIME_MASK = "ROCR_VISIBLE_DEVICES"
_UNCORRECTABLE = ("total_uncorrectable_count", "total_uncorrectable", "uncorrectable")
# Of the kernel's own driver, amd-smi gives all of /proc/version without its spaces.
_KERNEL = re.compile(r"Linux ?version ?([^\s(]+)")
_MEMORY = re.compile(r"Segment: +GLOBAL; FLAGS: COARSE GRAINED\s+Size: +(\d+)\S* ?KB")


class Amd:
    """The Vendor for ROCm."""

    family: Family = "rocm"
    mask, empty_mask = "HIP_VISIBLE_DEVICES", "-1"
    # HIP takes CUDA's variable for want of its own.
    masks_read: tuple[str, ...] = (mask, "CUDA_VISIBLE_DEVICES")
    nodes: tuple[str, ...] = ("kfd", "dri", "dxg")
    hint_paths: tuple[str, ...] = ("/dev/kfd", "/dev/dxg")
    card_path = "/dev/kfd"

    def __init__(self) -> None:
        self._tool = "amd-smi"
        self._all: list[Card] = []

    def cards(self, variables: Mapping[str, str]) -> list[Card] | None:
        cards = self._listed()
        if cards is None:
            return None
        self._all = left = cards
        if _RUNTIME_MASK in variables:
            left = chosen_by(variables[_RUNTIME_MASK], cards, _counted(cards))
        masked = [card.masked_by(_RUNTIME_MASK) for card in cards if card not in left]
        left = [replace(card, selectors=(str(place),)) for place, card in enumerate(left)]
        if name := next((name for name in self.masks_read if name in variables), None):
            chosen = chosen_by(variables[name], left, _counted(left))
            left = [card if card in chosen else card.masked_by(name) for card in left]
        return left + masked

    def _listed(self) -> list[Card] | None:
        if tools.installed("amd-smi"):
            try:
                return _by_amd_smi()
            except ToolError as fault:
                if isinstance(fault, ToolUnresponsive) or not tools.installed("rocminfo"):
                    raise
        self._tool = "rocminfo"
        return _by_rocminfo() if tools.installed("rocminfo") else None

    def faults(self, cards: Sequence[Card]) -> dict[str, str]:
        entries = _error_counts() if self._tool == "amd-smi" else [{} for _ in _by_rocminfo()]
        if len(entries) != (count := len(self._all)):
            # The others' numbers may have moved up.
            raise ToolError(f"{self._tool} lists {len(entries)} cards where it had {count}")
        counts = {
            str(entry.get("gpu")): number(_first(_part(entry, "ecc"), *_UNCORRECTABLE))
            for entry in entries
        }
        return {
            card.identity: f"uncorrected memory errors since its last reset: {errors}"
            for card in cards
            if (errors := counts.get(card.number) or counts.get(_primary(card, self._all).number))
        }

    def numbering(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {name: variables[name] for name in (_RUNTIME_MASK,) if name in variables}


def _counted(cards: Sequence[Card]) -> list[str]:
    return [str(place) for place in range(len(cards))]


def _amd_smi(*arguments: str) -> list[dict[str, Any]]:
    """Return an entry for each card. ROCm 7 wraps them; older versions print a lone one bare."""
    value = tools.run_for_json("amd-smi", *arguments, "--json")
    if isinstance(value, dict):
        value = value.get("gpu_data", [value])
    entries = value if isinstance(value, list) else []
    return [entry for entry in entries if isinstance(entry, dict) and "gpu" in entry]


def _error_counts() -> list[dict[str, Any]]:
    try:
        return _amd_smi("metric", "--ecc")
    except ToolUnresponsive:
        raise
    except ToolError:
        # A virtual machine may be given no counts.
        return _amd_smi("list")


def _part(entry: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    """Return a section of an entry, which is empty if the tool gives "N/A" for it."""
    part = entry.get(name)
    return part if isinstance(part, dict) else {}


def _first(part: Mapping[str, Any], *names: str) -> Any:
    """Return the value under the first of the names, which differ between versions."""
    return next((part[name] for name in names if name in part), None)


def _by_amd_smi() -> list[Card]:
    listed = _amd_smi("list")
    facts = {entry["gpu"]: entry for entry in _amd_smi("static", "--asic", "--driver", "--vram")}
    nodes_known = all(number(entry.get("node_id")) is not None for entry in listed)
    if nodes_known:
        listed.sort(key=lambda entry: number(entry["node_id"]) or 0)
    cards = [_smi_card(entry, facts.get(entry["gpu"], {})) for entry in listed]
    cards = [_completed(card, _primary(card, cards).device) for card in cards]
    agents: list[Card] = []
    if tools.installed("rocminfo"):
        with suppress(ToolError):
            agents = _by_rocminfo()
    if not nodes_known:
        cards.sort(key=lambda card: _place_among(agents, card))
    return [_named_by(agents, card, cards) for card in cards]


def _primary(card: Card, cards: Sequence[Card]) -> Card:
    """Return the card's first partition, which alone is sure to give its facts and its errors."""
    address = card.marks[-1:]
    return next((other for other in cards if address and other.marks[-1:] == address), card)


def _completed(card: Card, known: Device) -> Card:
    """Return the card with its unknown facts taken from `known`."""
    own = {name: value for name, value in asdict(card.device).items() if value}
    return replace(card, device=replace(known, **own))


def _place_among(agents: Sequence[Card], card: Card) -> int:
    places = (n for mark in card.marks for n, agent in enumerate(agents) if mark in agent.marks)
    return next(places, len(agents))


def _named_by(agents: Sequence[Card], card: Card, cards: Sequence[Card]) -> Card:
    """Give a card rocminfo's names, as CI's logs have. amd-smi's gfx is wrong before ROCm 6.4."""
    twins = [card, *(other for other in cards if other.device == card.device)]
    places = (_place_among(agents, twin) for twin in twins)
    agent = next((agents[place].device for place in places if place < len(agents)), None)
    if agent is None:
        return card
    # rocminfo gives this name to any card that is newer than the host's list of them.
    model = None if agent.model == "AMD Radeon Graphics" else agent.model
    named = replace(card.device, model=model or card.device.model, architecture=agent.architecture)
    return _completed(replace(card, device=named), agent)


def _smi_card(entry: Mapping[str, Any], facts: Mapping[str, Any]) -> Card:
    asic = _part(facts, "asic")
    driver = text(_first(_part(facts, "driver"), "version", "driver_version"))
    kernel = _KERNEL.match(driver or "")
    device = Device(
        "rocm",
        text(asic.get("market_name")),
        kernel[1] if kernel else driver,
        number(_first(_part(facts, "vram"), "size", "vram_size_mb")),
        text(asic.get("target_graphics_version")),
    )
    # The runtime's UUID is the serial number, not the UUID that amd-smi prints.
    serial = text(asic.get("asic_serial"))
    uuid = [f"gpu-{serial.lower().removeprefix('0x').zfill(16)}"] if serial else []
    identity = f"{text(entry.get('bdf')) or entry['gpu']}-{number(entry.get('partition_id')) or 0}"
    return Card(device, str(entry["gpu"]), identity, (), (*uuid, *bus_mark(entry.get("bdf"))))


def _by_rocminfo() -> list[Card]:
    reply = tools.run("rocminfo")
    head, *agents = re.split(r"^Agent \d+\s*$", reply.output, flags=re.MULTILINE)
    if not agents:
        raise ToolError(f"rocminfo failed: {reply.error_summary}")
    driver = re.search(r"ROCk module version (\S+) is loaded", head)
    cards: list[Card] = []
    for agent in agents:
        # Deeper lines, such as the name of an instruction set, are indented further.
        facts = dict(re.findall(r"^  (\w[\w ]*): *(.*?)\s*$", agent, re.MULTILINE))
        if facts.get("Device Type") != "GPU":
            continue
        memory, address = _MEMORY.search(agent), number(facts.get("BDFID")) or 0
        device = Device(
            "rocm",
            text(facts.get("Marketing Name")),
            driver[1] if driver else None,
            int(memory[1]) >> 10 if memory else None,
            text(facts.get("Name")),
        )
        # rocminfo gives no PCI domain, and GPU-XX for a card without a serial number.
        bus = f"0000:{address >> 8 & 255:02x}:{address >> 3 & 31:02x}"
        uuid = facts.get("Uuid", "GPU-XX")
        marks = (bus,) if uuid == "GPU-XX" else (uuid.lower(), bus)
        cards.append(Card(device, str(len(cards)), f"node-{len(cards)}", (), marks))
    return cards
