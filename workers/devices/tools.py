"""Run a vendor's tool, and read the values that all of them print in their own ways."""

import json
import os
import re
import shutil
from contextlib import suppress
from typing import Any

from workers.system.programs import Reply, ask

# Without persistence mode, a driver starts each card anew for every question.
SECONDS = 30.0
_OFF_THE_PATH = ("/opt/rocm/bin", "/usr/lib/wsl/lib")
_UNKNOWN = re.compile(r"|n/a|unknown|\[.*\]|err!", re.IGNORECASE)


class ToolFault(Exception):
    """A tool hung, failed or printed something unknown."""


class ToolSilent(ToolFault):
    """It did not answer at all, so there is no use in asking it another way."""


def _find(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_OFF_THE_PATH]))


def installed(name: str) -> bool:
    return _find(name) is not None


def run(name: str, *arguments: str) -> Reply:
    # Some tools heed a mask and some do not, so all are shown the whole host.
    variables = {key: value for key, value in os.environ.items() if not is_mask(key)}
    reply = ask([_find(name) or name, *arguments], SECONDS, variables)
    if reply.status is None:
        raise ToolSilent(f"{name} failed: {reply.complaint}")
    return reply


def is_mask(variable: str) -> bool:
    return variable.endswith("_VISIBLE_DEVICES") or variable == "ZE_AFFINITY_MASK"


def run_for_json(name: str, *arguments: str) -> Any:
    """Warnings may come before and after the value."""
    reply = run(name, *arguments)
    for start in re.finditer(r"^[\[{]", reply.output, re.MULTILINE):
        with suppress(ValueError):
            value = json.JSONDecoder().raw_decode(reply.output, start.start())[0]
            if isinstance(value, dict) and value.get("error"):
                raise ToolFault(f"{name} failed: {' '.join(str(value['error']).split())[:300]}")
            return value
    raise ToolFault(f"{name} failed: {reply.complaint}")


def text(value: object) -> str | None:
    """None for each way of saying that a value is not known."""
    said = "" if value is None else str(value).strip()
    return None if _UNKNOWN.fullmatch(said) else said


def number(value: object) -> int | None:
    """From `7`, `"7"`, `"7.00 MiB"` or `{"value": 7, "unit": "MB"}`."""
    found = re.match(r"\s*(\d+)", str(value.get("value") if isinstance(value, dict) else value))
    return int(found[1]) if found else None
