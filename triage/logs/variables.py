"""The environment variables and the command of a CI step."""

import re
import shlex
from dataclasses import dataclass, field, replace

from triage.logs.lines import clean_block

MOST_VARIABLES = 2_000
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)=(.*)", re.ASCII | re.DOTALL)

_ENV_ENTRY = re.compile(r"  ([A-Za-z_]\w*+):(?: (.*))?", re.ASCII)
_TEST_COMMAND = re.compile(r"(?:\S*/)?(?:python[\d.]*|pytest|py\.test|coverage|tox|uv)(?:\.exe)?")
_SCRIPT = re.compile(r"\bpython[\d.]*(?:\.exe)?(?: +-(?:[XW] *\S+|[bBEIOPsSuv]+))* +(\S+\.py)\b")


@dataclass(frozen=True)
class Variables:
    """A step's header is kept raw, as few of a job's hundred steps are ever asked about."""

    header: bytes = b""
    # What the shell then printed or traced; None stands for `unset`.
    changes: dict[str, str | None] = field(default_factory=dict)
    # The assignments before the latest command, which that command alone saw.
    of_command: dict[str, str] = field(default_factory=dict)
    command: str = ""

    def changed(self, changes: dict[str, str | None]) -> "Variables":
        if len(self.changes) > MOST_VARIABLES:
            return self
        return replace(self, changes=self.changes | changes)

    def values(self) -> dict[str, str]:
        script, declared = _split_header(self.header)
        merged = declared | _set_by(script) | self.changes | self.of_command
        return {
            name: value
            for name, value in merged.items()
            if value is not None and "***" not in value
        }

    def scripts(self) -> list[str]:
        """The Python files that the step may have been running."""
        commands = self.command or "\n".join(_split_header(self.header)[0])
        return list(dict.fromkeys(_SCRIPT.findall(commands)))


def words_of(command: str) -> list[str]:
    if not any(mark in command for mark in "'\"\\"):
        return command.split()
    try:
        return shlex.split(command)
    except ValueError:
        return []


def assignments(words: list[str]) -> dict[str, str]:
    """The leading `NAME=value` words."""
    found = {}
    for word in words:
        if not (assignment := ASSIGNMENT.fullmatch(word)):
            break
        found[assignment[1]] = assignment[2]
    return found


def _split_header(header: bytes) -> tuple[list[str], dict[str, str]]:
    """The script that GitHub echoes, and the `env:` block under it."""
    before, _, block = clean_block(header).rpartition("\nenv:")
    if not before:
        before, block = block, ""
    script = [line.removeprefix("##[group]Run ") for line in before.split("\n") if line]
    entries = (_ENV_ENTRY.fullmatch(line) for line in block.split("\n"))
    return script, {entry[1]: (entry[2] or "").rstrip() for entry in entries if entry}


def _set_by(script: list[str]) -> dict[str, str]:
    """Only what is sure to have run: no indented branch, and no value left to the shell."""
    found: dict[str, str] = {}
    for line in script:
        if "=" not in line or line[0].isspace():
            continue
        words = words_of(line[:2000].rstrip("\\ "))
        if words[:1] == ["export"]:
            found |= assignments(words[1:])
            continue
        words = words[1:] if words[:1] == ["env"] else words
        leading = assignments(words)
        if len(words) > len(leading) and _TEST_COMMAND.fullmatch(words[len(leading)]):
            found |= leading
    return {name: value for name, value in found.items() if not re.search("[$`]", value)}
