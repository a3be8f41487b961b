"""Which kind of machine a failure needs."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from triage.investigation.dossier import Request
from triage.logs.model import Family
from triage.source.locate import device_in_name

_SYSTEMS = {"mac": "macos", "macos": "macos", "win": "windows", "windows": "windows"}
_PLATFORM_FAMILIES: dict[str, Family] = {"rocm": "rocm", "xpu": "xpu"}
_CPU_TEST = re.compile(r"_cpu(_|$)")


def families_needed(request: Request) -> tuple[Family, ...]:
    """Any one of these devices will do; none means that a CPU will."""
    test, family = request.test, request.evidence.environment.family
    if test is None:
        return ()
    if family is not None:
        # The CPU half of a device-generic test may fail anywhere, so it is worth a try.
        return () if family == "cpu" or _CPU_TEST.search(test.name) else (family,)
    # PyTorch's bot writes "linux, xpu" for an XPU job, so only what has no other reading counts.
    if test.platforms and all(name in _PLATFORM_FAMILIES for name in test.platforms):
        return tuple(_PLATFORM_FAMILIES[name] for name in test.platforms)
    named = device_in_name(test)
    return ("cuda", "rocm") if named == "cuda" else (named,) if named else ()


def unlike_ci(request: Request, families: set[Family]) -> str | None:
    """The device or system on which it fails, if a pass here says nothing about it."""
    environment, test = request.evidence.environment, request.test
    platforms = set(test.platforms if test else ())
    hinted = "xpu" if "xpu" in platforms else request.issue.family if request.issue else None
    if (family := environment.family or hinted) not in (None, "cpu", *families):
        return family
    ours = "macos" if platform.system() == "Darwin" else "linux"
    theirs = {environment.system} if environment.system else {_SYSTEMS.get(p) for p in platforms}
    if theirs and None not in theirs and ours not in theirs:
        return " or ".join(sorted(map(str, theirs)))
    return None


def this_machine() -> str:
    model = None
    with suppress(OSError):
        found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        model = found and found[1]
    return f"{platform.system()}, {model or platform.machine()} ({os.cpu_count()} CPUs)"
