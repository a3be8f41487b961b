"""The test files that a patch touches or can reach."""

import re
from posixpath import basename, dirname

from triage.proof.change import Change
from triage.source.roles import holds_tests
from triage.source.search import lines_with

MOST_STEPS = 3
MOST_FILES_FOLLOWED = 12
_CONFIGURATION = ("conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")


def reachable_tests(change: Change) -> list[str]:
    """Test files, nearest first: those changed, those that use a changed file, and so on."""
    found = dict.fromkeys(change.files)
    frontier = list(found)
    for _ in range(MOST_STEPS):
        users = [user for file in frontier[:MOST_FILES_FOLLOWED] for user in _users(change, file)]
        frontier = [user for user in dict.fromkeys(users) if user not in found]
        found |= dict.fromkeys(frontier)
    return [file for file in found if holds_tests(file)]


def _users(change: Change, file: str) -> list[str]:
    name = basename(file)
    if name in _CONFIGURATION:
        folder = f"{dirname(file)}/".lstrip("/")
        return sorted(p for p in change.main.paths if p.startswith(folder) and holds_tests(p))
    if not name.endswith(".py"):
        # A snapshot's name is often computed, so that only its folder is written anywhere.
        named = change.patched.files_with(name)
        return named or (change.patched.files_with(basename(dirname(file))) if "/" in file else [])
    module = basename(dirname(file)) if name == "__init__.py" else name.removesuffix(".py")
    if not module:
        return []
    word = re.escape(module)
    imports = re.compile(rf"(import|from)\b.*\b{word}\b|^\s+{word},?\s*$")
    mentions = lines_with(change.patched, [module])
    # Only a few get run anyway.
    alike = sorted(mentions, key=lambda path: module not in basename(path))[:100]
    return [path for path in alike if any(map(imports.search, mentions[path]))]
