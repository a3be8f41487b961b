"""Classify a file by its path: Python, native code, prose, settings, data or test."""

import re
from pathlib import PurePosixPath

_TEST_FOLDER = re.compile(r"(^|/)(testing|(\w+_)?(tests?|testdata|test_\w+|__snapshots__))/")
_CONFTEST = re.compile(r"(^|/)conftest\.py$")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?)\.py$")
_EXPECTATIONS = re.compile(r"expect|golden|baseline|snapshot|fixture", re.IGNORECASE)
_PROSE = re.compile(
    r"\.(md|rst|adoc)$|(^|/)(docs?/.*\.txt|(README|NEWS|CHANGES|CHANGELOG|NOTES)(\.txt)?)$", re.I
)
_RUNNER_SETTINGS = {"pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg"}
_NATIVE = {".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".hip", ".m", ".mm", ".pyx", ".rs"}


def is_python(path: str) -> bool:
    return path.endswith(".py")


def is_native(path: str) -> bool:
    return PurePosixPath(path).suffix in _NATIVE | {".metal", ".cl", ".cmake"}


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_pytest_settings(path: str) -> bool:
    return PurePosixPath(path).name in _RUNNER_SETTINGS | {"pyproject.toml"}


def is_data(path: str) -> bool:
    return not (is_python(path) or is_native(path) or is_prose(path) or is_pytest_settings(path))


def belongs_to_tests(path: str) -> bool:
    """Whether the file is a test, or a helper, input or expected result of tests."""
    named = _TEST_FOLDER.search(path) or _TEST_FILE.search(path) or _CONFTEST.search(path)
    return bool(named or (is_data(path) and _EXPECTATIONS.search(path)))


def holds_tests(path: str) -> bool:
    """Whether the file is named like a module of tests."""
    return bool(_TEST_FILE.search(path)) and not path.endswith("conftest.py")
