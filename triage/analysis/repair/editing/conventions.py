"""What a project's files show about the code that it would accept."""

import re
from functools import lru_cache

from triage.base.git import Snapshot

_PACKAGING = ("setup.py", "setup.cfg", "pyproject.toml", "tox.ini", ".travis.yml")
_PYTHON_2 = re.compile(r"""Python :: 2|\bpy27\b|^ *- *["']?2\.7\b""", re.MULTILINE)
_IMPORTS_BACKPORT = re.compile(r"^ *(import mock|from mock import .*)\s*$", re.MULTILINE)
_FILES_READ = 5


def supports_python_2(snapshot: Snapshot) -> bool:
    return any(_PYTHON_2.search(snapshot.read(path) or "") for path in _PACKAGING)


@lru_cache(maxsize=64)
def files_with(snapshot: Snapshot, text: str) -> tuple[str, ...]:
    """Return the Python files that contain the text, searching only once for each."""
    return tuple(snapshot.files_with(text))


def uses_pytest(snapshot: Snapshot) -> bool:
    """Whether any code depends on pytest, which a project may also use only as a runner."""
    configured = any(path.rpartition("/")[2] == "conftest.py" for path in snapshot.paths)
    return configured or bool(files_with(snapshot, "import pytest"))


def uses_standard_mock(snapshot: Snapshot) -> bool:
    return any(files_with(snapshot, text) for text in ("unittest.mock", "unittest import mock"))


def uses_mock_backport(snapshot: Snapshot) -> bool:
    """Whether any test gets its mocks from the package `mock`."""
    files = (*files_with(snapshot, "import mock"), *files_with(snapshot, "from mock import"))
    return any(_IMPORTS_BACKPORT.search(snapshot.read(file) or "") for file in files[:_FILES_READ])
