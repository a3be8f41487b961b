"""Command-line options of a run, each stored as one string such as `-W error`.

An option of the interpreter starts with `python `, as in `python -X dev`. Any other is pytest's.
"""

import shlex
from collections.abc import Iterable

PYTHON = "python "


def arguments_for(options: Iterable[str]) -> tuple[list[str], list[str]]:
    """The interpreter's arguments, and pytest's."""
    python: list[str] = []
    pytest: list[str] = []
    for option in options:
        words = shlex.split(option.removeprefix(PYTHON))
        (python if option.startswith(PYTHON) else pytest).extend(words)
    return python, pytest
