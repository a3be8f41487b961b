"""Command-line options of a run, each stored as one string such as `-W error`.

An option of the interpreter starts with `python `, as in `python -X dev`. Any other is pytest's.
"""

import re
import shlex
from collections.abc import Iterable

from triage.ingest.logs.environment.options import PYTHON_PREFIX

_FILTER = re.compile(r"(?:python )?-W |-o '?filterwarnings=")
_MORE_WARNINGS = ("python -b", "python -X dev", "python -X warn")


def arguments_for(options: Iterable[str]) -> tuple[list[str], list[str]]:
    """Split options into the interpreter's arguments and pytest's."""
    python: list[str] = []
    pytest: list[str] = []
    for option in options:
        words = shlex.split(option.removeprefix(PYTHON_PREFIX))
        (python if option.startswith(PYTHON_PREFIX) else pytest).extend(words)
    return python, pytest


def is_warning_filter(option: str) -> bool:
    """Return whether the option sets a warning filter."""
    return bool(_FILTER.match(option))


def is_about_warnings(option: str) -> bool:
    """Return whether the option filters warnings or turns more of them on."""
    return is_warning_filter(option) or option.startswith(_MORE_WARNINGS)


def option_name(option: str) -> str:
    """Return the name in pytest's configuration: `import_mode` for `--import-mode=append`."""
    return shlex.split(option)[-1].partition("=")[0].lstrip("-").replace("-", "_")
