"""The narrowest condition that holds on the machines where a test fails."""

import json
from dataclasses import dataclass, replace
from typing import Any

from triage.investigation.dossier import Dossier
from triage.logs.model import Environment

# nvidia-smi's table cuts longer names short, so a long one may be only the start.
_WHOLE_NAME = 15
_SYSTEMS = {
    "linux": "linux",
    "macos": "darwin",
    "mac": "darwin",
    "windows": "win32",
    "win": "win32",
}
# For `mock.patch`: the options for each dotted name.
World = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Clause:
    code: str
    # Completes "skips it only ...". Empty if the next clause says it.
    words: str
    # What makes it true, and what then makes it false.
    there: World
    elsewhere: World

    @property
    def module(self) -> str:
        return next(iter(self.there)).partition(".")[0]


def _clause(code: str, words: str, name: str, option: str, there: Any, elsewhere: Any) -> Clause:
    return Clause(code, words, {name: {option: there}}, {name: {option: elsewhere}})


def _family(family: str) -> Clause:
    if family == "rocm":
        return _clause("torch.version.hip", "on ROCm", "torch.version.hip", "new", "6", None)
    name = f"torch.{'backends.mps' if family == 'mps' else family}.is_available"
    return _clause(f"{name}()", f"on {family.upper()}", name, "return_value", True, False)


def _device(ci: Environment) -> list[Clause]:
    assert ci.device is not None
    api = "xpu" if ci.family == "xpu" else "cuda"
    name, model = f"torch.{api}.get_device_name", json.dumps(ci.device)
    properties, words = f"torch.{api}.get_device_properties", f"on {ci.device}"
    clauses = [replace(_family(api), words="")]
    if ci.device.startswith("gfx"):
        code, option = (
            f"{properties}(0).gcnArchName.startswith({model})",
            "return_value.gcnArchName",
        )
        return [*clauses, _family("rocm"), _clause(code, words, properties, option, ci.device, "")]
    whole = ci.family != "cuda" or len(ci.device) <= _WHOLE_NAME
    code = f"{name}() == {model}" if whole else f"{name}().startswith({model})"
    clauses.append(_clause(code, words, name, "return_value", ci.device, "another"))
    # PyTorch can tell the driver only of an XPU.
    if api == "xpu" and ci.driver:
        code = f"{properties}(0).driver_version == {json.dumps(ci.driver)}"
        words, option = f"with driver {ci.driver}", "return_value.driver_version"
        clauses.append(_clause(code, words, properties, option, ci.driver, "another"))
    return clauses


def _machine(dossier: Dossier) -> list[Clause]:
    ci, test = dossier.request.evidence.environment, dossier.request.test
    if ci.family and ci.family != "cpu":
        return _device(ci) if ci.device and ci.family != "mps" else [_family(ci.family)]
    platforms = set(test.platforms if test else ())
    # PyTorch's bot writes "linux, xpu" for an XPU job.
    if ci.family is None and len(families := platforms & {"rocm", "xpu"}) == 1:
        return [_family(families.pop())]
    systems = {_SYSTEMS.get(name) for name in ([ci.system] if ci.system else platforms)}
    if len(systems) != 1 or (system := systems.pop()) is None:
        return []
    code = f"sys.platform == {json.dumps(system)}"
    return [_clause(code, f"on {system}", "sys.platform", "new", system, "another")]


def clauses_for(dossier: Dossier) -> list[Clause]:
    """All must hold. Beyond CI's machine, only what the runs showed to matter narrows it."""
    clauses, cause = _machine(dossier), dossier.cause
    if cause is None:
        return clauses
    failing = cause.failing.arm.conditions
    needed = {
        name: failing.variables[name] for name in cause.variables if name in failing.variables
    }
    # Our own folders stand in such a value for CI's.
    needed = {name: value for name, value in needed.items() if "{{" not in value}
    for name, value in needed.items():
        code = f"os.environ.get({json.dumps(name)}) == {json.dumps(value)}"
        others = needed | {name: f"not {value}"}
        clauses.append(_clause(code, f"with {name}={value}", "os.environ", "new", needed, others))
    if cause.control and cause.control.arm.conditions.python != failing.python:
        python = next(i for i in dossier.request.interpreters if i.path == failing.python)
        version = tuple(map(int, python.version.split(".")[:2]))
        code, words = f"sys.version_info[:2] == {version}", f"on Python {version[0]}.{version[1]}"
        clauses.append(_clause(code, words, "sys.version_info", "new", version, (2, 7)))
    return clauses


def condition_of(clauses: list[Clause]) -> str:
    return " and ".join(clause.code for clause in clauses)
