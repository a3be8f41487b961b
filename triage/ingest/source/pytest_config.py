"""Read a commit's pytest configuration, and tell test code from product code by it."""

import configparser
import tomllib
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from triage.base.file_roles import belongs_to_tests, is_prose, is_pytest_settings
from triage.base.git import Snapshot
from triage.ingest.source.source_file import BOM

# In pytest's order of preference.
SETTINGS_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)


@lru_cache(maxsize=64)
def _settings(name: str, text: str) -> dict[str, Any] | None:
    """Return a file's pytest settings, if it has any. pytest itself reports a malformed file."""
    found: Any
    try:
        if name.endswith(".toml"):
            tables = tomllib.loads(text)
            found = tables.get("tool", tables).get("pytest")
            found = found and found.get("ini_options", found)
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            section = "tool:pytest" if name == "setup.cfg" else "pytest"
            found = dict(parser[section]) if section in parser else None
    except (tomllib.TOMLDecodeError, configparser.Error, AttributeError):
        return None
    return found if isinstance(found, dict) else {} if "pytest" in name else None


def settings_for(snapshot: Snapshot, path: str) -> tuple[str, dict[str, Any]] | None:
    """Return the nearest folder above a file that configures pytest, and the settings there."""
    for folder in PurePosixPath(path).parents:
        for name in SETTINGS_FILES:
            text = snapshot.read(str(folder / name))
            if text is not None and (found := _settings(name, text.removeprefix(BOM))) is not None:
                return "/".join(folder.parts), found
    return None


def is_configured_as_test(snapshot: Snapshot, path: str) -> bool:
    """Whether `python_files` names the file. A pattern for all modules does not count."""
    _, settings = settings_for(snapshot, path) or ("", {})
    patterns = settings.get("python_files", ())
    return path.endswith(".py") and any(
        fnmatch(f"/{path}", f"*/{pattern}")
        if "/" in pattern
        else pattern not in ("*", "*.py") and fnmatch(PurePosixPath(path).name, pattern)
        for pattern in (patterns.split() if isinstance(patterns, str) else map(str, patterns))
    )


def is_product(path: str, version: Snapshot | None = None) -> bool:
    """Whether the file is code under test, as opposed to tests, their settings and prose."""
    if version and is_configured_as_test(version, path):
        return False
    return not (belongs_to_tests(path) or is_prose(path) or is_pytest_settings(path))
