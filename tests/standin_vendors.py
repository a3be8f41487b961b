"""Stand-ins for nvidia-smi, amd-smi, rocminfo and xpu-smi: shell scripts that print files.

    vendors = Vendors(tmp_path / "vendors")
    vendors.add("cuda", count=2, model="NVIDIA A10G", driver="550.54.15")
    subprocess.Popen(..., env=os.environ | vendors.variables)    # or use the fixture
    vendors.make_sick("cuda:1")

Each Vendors is one host, with card locks of its own. Test with `vendors.python`: it has pytest and
no PyTorch, so triage takes the tools' word that the cards can be used.
"""

import importlib.util
import json
import os
import shutil
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

MODELS = {
    "cuda": ("NVIDIA H100 80GB HBM3", "570.133.20", 81559, "9.0"),
    "rocm": ("AMD Instinct MI300X", "6.12.12", 196592, "gfx942"),
    "xpu": ("Intel(R) Data Center GPU Max 1100", "I915_24.6.12_PSB_240823.13", 49152, None),
}
MASKS = {"cuda": "CUDA_VISIBLE_DEVICES", "rocm": "HIP_VISIBLE_DEVICES", "xpu": "ZE_AFFINITY_MASK"}
_PYTEST = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py")

_START = """#!/bin/sh
state="${0%/*}/../state"
echo "${0##*/} $*" >>"$state/calls"
[ -e "$state/${0##*/}.instead" ] && . "$state/${0##*/}.instead"
"""
_SCRIPTS = {
    "nvidia-smi": """
case "$*" in
-L) exec cat "$state/nvidia-list" ;;
--query-gpu=*" --format=csv,noheader,nounits") ;;
*) echo "Invalid combination of input arguments. Please run 'nvidia-smi -h' for help."; exit 2 ;;
esac
exec awk -F '\\t' -v wanted="${1#*=}" '
NR == 1 {
    for (i = 1; i <= NF; i++) column[$i] = i
    count = split(wanted, fields, ",")
    for (i = 1; i <= count; i++) if (!(fields[i] in column)) {
        printf "Field \\"%s\\" is not a valid field to query.\\n\\n", fields[i]; status = 2; exit
    }
    next
}
NF == 1 { print; status = 15; next }
{ for (i = 1; i <= count; i++) printf "%s%s", $column[fields[i]], i < count ? ", " : "\\n" }
END { if (NR == 1 && !status) { print "No devices were found"; status = 6 }; exit status }
' "$state/nvidia-table"
""",
    "amd-smi": """
case "$*" in
"list --json" | "static --asic --driver --vram --json" | "metric --ecc --json")
    exec cat "$state/amd-$1" ;;
esac
echo '{"error": "Parameter is invalid. Run --help for more info.", "code": -2}'; exit 1
""",
    "rocminfo": 'exec cat "$state/rocminfo"',
    "xpu-smi": """
case "$*" in
"discovery -j") exec cat "$state/xpu-list" ;;
"discovery -d "*" -j") exec cat "$state/xpu-$3" ;;
esac
echo "The following argument was not expected: $1"; exit 2
""",
}


@dataclass
class Card:
    family: str
    number: int
    model: str
    driver: str
    memory_mib: int
    architecture: str | None
    uuid: str
    tiles: int = 1
    # The profiles of its MIG instances.
    instances: tuple[str, ...] | None = None
    sick: bool = False
    lost: bool = False

    @property
    def bus(self):
        return f"0000:{0x1A + 0x10 * self.number:02x}:00.0"

    @property
    def serial(self):
        return self.uuid.replace("-", "")[:16]


class Vendors:
    def __init__(self, folder):
        self.folder, self.cards = Path(folder), {}
        for name in ("bin", "state"):
            (self.folder / name).mkdir(parents=True)
        for name, script in _SCRIPTS.items():
            (self.folder / "bin" / name).write_text(_START + script)
            (self.folder / "bin" / name).chmod(0o755)
        self.variables = {
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "TRIAGE_CARD_LOCKS": str(self.folder / "locks"),
        }
        # Of nvidia-smi, as for an old driver.
        self.unknown_fields = ()
        self.write()

    def add(self, family, count=1, model=None, driver=None, memory_mib=None, **more):
        """Returns the cards' names, such as cuda:0."""
        given = (model, driver, memory_mib, more.pop("architecture", None))
        facts = [value or usual for value, usual in zip(given, MODELS[family], strict=True)]
        first = sum(card.family == family for card in self.cards.values())
        names = [f"{family}:{number}" for number in range(first, first + count)]
        for number, name in enumerate(names, first):
            identity = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
            self.cards[name] = Card(family, number, *facts, identity, **more)
        self.write()
        return names

    def make_sick(self, name):
        self.cards[name].sick = True
        self.write()

    def lose(self, name):
        """It falls off the bus."""
        self.cards[name].lost = True
        self.write()

    def heal(self, name):
        self.cards[name].sick = self.cards[name].lost = False
        self.write()

    def instead(self, tool, commands):
        """Have a tool run these shell commands first. An `exit` among them replaces it."""
        self._put(f"{tool}.instead", commands)

    @property
    def calls(self):
        log = self.folder / "state/calls"
        return log.read_text().splitlines() if log.exists() else []

    @property
    def python(self):
        return python_without_torch(self.folder / "python")

    def write(self):
        """After a change to `cards` or `unknown_fields`."""
        own = {family: [c for c in self.cards.values() if c.family == family] for family in MODELS}
        files = _nvidia(own["cuda"], self.unknown_fields) | _amd(own["rocm"]) | _intel(own["xpu"])
        for name, value in files.items():
            self._put(name, value if isinstance(value, str) else json.dumps(value, indent=4))

    def _put(self, name, text):
        draft = self.folder / "state/draft"
        draft.write_text(text + "\n")
        draft.rename(draft.with_name(name))


def python_without_torch(folder):
    """A real virtual environment that holds only pytest."""
    python = folder / "bin/python"
    if not python.exists():
        site = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)
        site.mkdir(parents=True)
        for name in _PYTEST:
            origin = Path(importlib.util.find_spec(name).origin)
            # Copies, since the sandbox would not show where a link leads.
            if origin.stem == "__init__":
                shutil.copytree(origin.parent, site / name, copy_function=_link_or_copy)
            else:
                _link_or_copy(origin, site / origin.name)
        base = Path(sys._base_executable)
        (folder / "pyvenv.cfg").write_text(f"home = {base.parent}\n")
        python.parent.mkdir()
        python.symlink_to(base)
    return str(python)


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _nvidia(cards, unknown_fields):
    columns = {
        "index": lambda card: card.number,
        "uuid": lambda card: f"GPU-{card.uuid}",
        "name": lambda card: card.model,
        "pci.bus_id": lambda card: f"0000{card.bus.upper()}",
        "driver_version": lambda card: card.driver,
        "memory.total": lambda card: card.memory_mib,
        "compute_cap": lambda card: card.architecture,
        "mig.mode.current": lambda card: "[N/A]" if card.instances is None else "Enabled",
        "pstate": lambda card: "[GPU requires reset]" if card.sick else "P0",
        "temperature.gpu": lambda card: "[GPU requires reset]" if card.sick else 31,
        "ecc.errors.uncorrected.volatile.total": lambda card: "[N/A]" if card.sick else 0,
        "gpu_recovery_action": lambda card: "Reset" if card.sick else "None",
    }
    columns = {name: value for name, value in columns.items() if name not in unknown_fields}
    table, listing = ["\t".join(columns)], []
    for card in cards:
        lost = f"Unable to determine the device handle for GPU{card.number}: {card.bus}: "
        row = "\t".join(str(value(card)) for value in columns.values())
        table.append(lost + "Unknown Error" if card.lost else row)
        listing.append(f"GPU {card.number}: {card.model} (UUID: GPU-{card.uuid})")
        for index, size in enumerate(card.instances or ()):
            listing.append(
                f"  MIG {size:<11} Device {index:2}: (UUID: MIG-{card.uuid[:-1]}{index})"
            )
    return {"nvidia-table": "\n".join(table), "nvidia-list": "\n".join(listing)}


def _amd(cards):
    """As on real boards, the kernel's nodes are not in PCI order: here they are in reverse."""
    cards = [card for card in cards if not card.lost]
    listed, static, metric = [], [], []
    for gpu, card in enumerate(cards):
        node = {"kfd_id": 50000 + gpu, "node_id": len(cards) - gpu, "partition_id": 0}
        listed.append({"gpu": gpu, "bdf": card.bus, "uuid": card.uuid, **node})
        # As on real boards, the name is not quite rocminfo's.
        asic = {"market_name": f"{card.model} OAM", "asic_serial": f"0x{card.serial.upper()}"}
        static.append(
            {
                "gpu": gpu,
                "asic": asic | {"oam_id": "N/A", "target_graphics_version": card.architecture},
                "driver": {"name": "amdgpu", "version": card.driver},
                "vram": {"type": "HBM", "size": {"value": card.memory_mib, "unit": "MB"}},
            }
        )
        counts = {"total_correctable_count": 3, "total_uncorrectable_count": 2 * card.sick}
        metric.append({"gpu": gpu, "ecc": counts})
    agents = [_agent(0, "CPU", "AMD EPYC 9654", "AMD EPYC 9654", "CPU-XX", 0, 1 << 20)]
    for node, card in enumerate(reversed(cards), 1):
        names = (card.architecture, card.model, f"GPU-{card.serial}")
        agents.append(_agent(node, "GPU", *names, int(card.bus[5:7], 16) << 8, card.memory_mib))
    version = f" version {cards[0].driver}" if cards else ""
    head = f"\x1b[37mROCk module{version} is loaded\x1b[0m\n==========\nHSA Agents\n==========\n"
    return {
        "amd-list": listed,
        "amd-static": {"gpu_data": static},
        "amd-metric": {"gpu_data": metric},
        "rocminfo": head + "".join(agents) + "*** Done ***",
    }


def _agent(node, kind, name, model, identity, address, mib):
    return f"""*******
Agent {node + 1:<19}
*******
  Name:                    {name:<35}
  Uuid:                    {identity:<35}
  Marketing Name:          {model:<35}
  Node:                    {node:<35}
  Device Type:             {kind:<35}
  Cache Info:
    L1:                      32(0x20) KB
  BDFID:                   {address:<35}
  Pool Info:
    Pool 1
      Segment:                 GLOBAL; FLAGS: COARSE GRAINED
      Size:                    {mib << 10}({mib << 10:#x}) KB
    Pool 2
      Segment:                 GROUP
      Size:                    64(0x40) KB
  ISA Info:
    ISA 1
      Name:                    amdgcn-amd-amdhsa--{name}:sramecc+:xnack-
"""


def _intel(cards):
    files, listed = {}, []
    for number, card in enumerate(card for card in cards if not card.lost):
        entry = {"device_id": number, "device_name": card.model, "device_type": "GPU"}
        listed.append(entry | {"pci_bdf_address": card.bus, "uuid": card.uuid})
        files[f"xpu-{number}"] = listed[-1] | {
            "device_state": "survivability mode" if card.sick else "normal",
            "driver_version": card.driver,
            "memory_physical_size_byte": str(card.memory_mib << 20),
            "number_of_tiles": str(card.tiles),
        }
    return files | {"xpu-list": {"device_list": listed}}


@pytest.fixture
def vendors(tmp_path, monkeypatch):
    """A host with no card yet, on this process's PATH."""
    made = Vendors(tmp_path / "vendors")
    for name in (*MASKS.values(), "ROCR_VISIBLE_DEVICES", "ZE_FLAT_DEVICE_HIERARCHY"):
        monkeypatch.delenv(name, raising=False)
    for name, value in made.variables.items():
        monkeypatch.setenv(name, value)
    return made
