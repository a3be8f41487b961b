"""Run a vendor's tool, and parse the values that each prints in its own way."""

import json
import os
import re
import shutil
from contextlib import suppress
from typing import Any

from triage.base.devices import is_device_mask
from workers.system.programs import ProgramResult, run_program

# Without persistence mode, a driver starts each card anew for every question.
SECONDS = 30.0
_OFF_THE_PATH = ("/opt/rocm/bin", "/usr/lib/wsl/lib")
_UNKNOWN = re.compile(r"|n/a|unknown|\[.*\]|err!", re.IGNORECASE)


class ToolError(Exception):
    """A tool hung, failed or printed something unknown."""


class ToolUnresponsive(ToolError):
    """A tool did not answer at all, so there is no use in asking it another way."""


def _find(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_OFF_THE_PATH]))


def installed(name: str) -> bool:
    return _find(name) is not None


def run(name: str, *arguments: str) -> ProgramResult:
    """Run a tool on the whole host. Raises ToolUnresponsive."""
    # Some tools heed a mask and some do not, so all are shown the whole host.
    variables = {key: value for key, value in os.environ.items() if not is_device_mask(key)}
    reply = run_program([_find(name) or name, *arguments], SECONDS, variables)
    if reply.status is None:
        raise ToolUnresponsive(f"{name} failed: {reply.error_summary}")
    return reply


def run_for_json(name: str, *arguments: str) -> Any:
    """Run a tool, and return the JSON value that it prints among any warnings."""
    reply = run(name, *arguments)
    for start in re.finditer(r"^[\[{]", reply.output, re.MULTILINE):
        with suppress(ValueError):
            value = json.JSONDecoder().raw_decode(reply.output, start.start())[0]
            if isinstance(value, dict) and value.get("error"):
                raise ToolError(f"{name} failed: {' '.join(str(value['error']).split())[:300]}")
            return value
    raise ToolError(f"{name} failed: {reply.error_summary}")


def text(value: object) -> str | None:
    """Return a value as text, or None for each way of saying that it is not known."""
    said = "" if value is None else str(value).strip()
    return None if _UNKNOWN.fullmatch(said) else said


def number(value: object) -> int | None:
    """Return the integer in `7`, `"7"`, `"7.00 MiB"` or `{"value": 7, "unit": "MB"}`."""
    found = re.match(r"\s*(\d+)", str(value.get("value") if isinstance(value, dict) else value))
    return int(found[1]) if found else None
