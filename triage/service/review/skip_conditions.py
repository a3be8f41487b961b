"""Build the narrowest skip condition that holds on the machines where a test fails."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from triage.analysis.facts.results import Facts
from triage.base.devices import ACCELERATORS, ISSUE_PLATFORMS
from triage.ingest.logs.model import TRUNCATED, Environment
from triage.reports.machines import cards_of

# nvidia-smi's table cuts longer names short, so a long one may be only the start.
_WHOLE_NAME = 15
_SYSTEMS = {
    "linux": "linux",
    "macos": "darwin",
    "mac": "darwin",
    "windows": "win32",
    "win": "win32",
}
# Later drivers head nvidia-smi's table with "KMD Version", which PyTorch does not read.
_LAST_READ_NVIDIA = 599
_COLLECT_ENV = "torch.utils.collect_env"
# For `mock.patch`: the options for each dotted name.
MockPatches = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Clause:
    """One term of a skip condition, with the mocks that make it true and false."""

    code: str
    # Completes "skips it only ...". Empty if the next clause says it.
    words: str
    # What makes it true, and what then makes it false.
    there: MockPatches
    elsewhere: MockPatches
    # A submodule to import, since some versions of its package do not.
    submodule: str | None = None

    @property
    def module(self) -> str:
        return next(iter(self.there)).partition(".")[0]


def _clause(code: str, words: str, name: str, option: str, there: Any, elsewhere: Any) -> Clause:
    return Clause(code, words, {name: {option: there}}, {name: {option: elsewhere}})


def _family(family: str) -> Clause:
    device = ACCELERATORS[family]
    code, words = device.skip_condition, f"on {device.label}"
    if code.endswith("()"):
        return _clause(code, words, code.removesuffix("()"), "return_value", True, False)
    # It names a version, which is None elsewhere.
    return _clause(code, words, code, "new", "6", None)


def _device(ci: Environment) -> list[Clause]:
    assert ci.card is not None and ci.family is not None
    logged = ci.card.removesuffix(TRUNCATED)
    api = ACCELERATORS[ci.family].torch_device
    name, model = f"torch.{api}.get_device_name", json.dumps(logged)
    properties, words = f"torch.{api}.get_device_properties", f"on {ci.card}"
    clauses = [replace(_family(api), words="")]
    if logged.startswith("gfx"):
        code = f"{properties}(0).gcnArchName.startswith({model})"
        option = "return_value.gcnArchName"
        return [*clauses, _family("rocm"), _clause(code, words, properties, option, logged, "")]
    whole = ci.family != "cuda" or (logged == ci.card and len(logged) <= _WHOLE_NAME)
    code = f"{name}() == {model}" if whole else f"{name}().startswith({model})"
    return [*clauses, _clause(code, words, name, "return_value", logged, "another")]


def why_any_driver(facts: Facts) -> str | None:
    """Return why the skip for a GPU is not narrowed to CI's driver, if it is not."""
    ci = facts.request.evidence.environment
    device = ACCELERATORS.get(ci.family or "")
    if not (device and device.has_device_properties):
        return None
    if ci.driver is None:
        return "CI's log names none"
    form = device.driver_pattern
    if not (form and re.fullmatch(form, ci.driver)) or (
        ci.family == "cuda" and int(ci.driver.partition(".")[0]) > _LAST_READ_NVIDIA
    ):
        return f"PyTorch does not report the version that CI's log gives, {ci.driver}"
    failed_on = cards_of(facts) if facts.cause else ()
    for ours in (card.driver for card in failed_on if card.family == ci.family):
        if (same_form := re.match(form, ours or "")) and same_form[0] != ci.driver:
            return f"it also failed here with {same_form[0]}, and CI has {ci.driver}"
    return None


def _driver(family: str, driver: str) -> Clause:
    words, version = f"with driver {driver}", json.dumps(driver)
    if family == "xpu":
        # PyTorch adds the build, as in 1.6.33578+51.
        name, option = "torch.xpu.get_device_properties", "return_value.driver_version"
        code = f'{name}(0).driver_version.partition("+")[0] == {version}'
        return _clause(code, words, name, option, f"{driver}+1", "another")
    # As torch.testing._internal.common_cuda does. It starts nvidia-smi, so it goes after the model.
    name = f"{_COLLECT_ENV}.get_nvidia_driver_version"
    code = f"{name}({_COLLECT_ENV}.run) == {version}"
    clause = _clause(code, words, name, "return_value", driver, "another")
    return replace(clause, submodule=_COLLECT_ENV)


def _machine(facts: Facts) -> list[Clause]:
    ci, test = facts.request.evidence.environment, facts.request.test
    if device := ACCELERATORS.get(ci.family or ""):
        has_model = ci.device and device.has_device_properties
        clauses = _device(ci) if has_model else [_family(device.name)]
        if ci.driver and device.driver_pattern and not why_any_driver(facts):
            clauses.append(_driver(device.name, ci.driver))
        return clauses
    platforms = set(test.platforms if test else ())
    # PyTorch's bot writes "linux, xpu" for an XPU job.
    if ci.family is None and len(families := platforms & ISSUE_PLATFORMS.keys()) == 1:
        return [_family(families.pop())]
    systems = {_SYSTEMS.get(name) for name in ([ci.system] if ci.system else platforms)}
    if len(systems) != 1 or (system := systems.pop()) is None:
        return []
    code = f"sys.platform == {json.dumps(system)}"
    return [_clause(code, f"on {system}", "sys.platform", "new", system, "another")]


def clauses_for(facts: Facts) -> list[Clause]:
    """Return the clauses that must all hold: CI's machine, and what the runs showed to matter."""
    clauses, cause = _machine(facts), facts.cause
    if cause is None:
        return clauses
    failing = cause.failing.arm.conditions
    needed = {
        name: failing.variables[name] for name in cause.variables if name in failing.variables
    }
    # A value with a placeholder names one of our folders, which CI does not have.
    needed = {name: value for name, value in needed.items() if "{{" not in value}
    for name, value in needed.items():
        code = f"os.environ.get({json.dumps(name)}) == {json.dumps(value)}"
        others = needed | {name: f"not {value}"}
        clauses.append(_clause(code, f"with {name}={value}", "os.environ", "new", needed, others))
    if cause.control and cause.control.arm.conditions.python != failing.python:
        python = next(i for i in facts.request.interpreters if i.path == failing.python)
        version = tuple(map(int, python.version.split(".")[:2]))
        code, words = f"sys.version_info[:2] == {version}", f"on Python {version[0]}.{version[1]}"
        clauses.append(_clause(code, words, "sys.version_info", "new", version, (2, 7)))
    return clauses


def condition_of(clauses: list[Clause]) -> str:
    """Join clauses into a Python expression."""
    return " and ".join(clause.code for clause in clauses)
