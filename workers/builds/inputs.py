"""Decide by their names which files are build inputs, whatever a build is seen to read."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import translate
from itertools import pairwise
from typing import Literal

from triage.base.git import Repository, Snapshot
from triage.base.settings import RepositorySettings

_COMMITS_AT_ONCE = 200


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


_USUALLY_IGNORED = RepositorySettings().build_ignores
_USUALLY_IGNORED_NAME = _matcher(_USUALLY_IGNORED)


def is_input_only_if_read(name: str) -> bool:
    """Return whether a file of this name is, by default, an input only of builds that read it."""
    return bool(_USUALLY_IGNORED_NAME.match(name))


@dataclass(frozen=True)
class FileChange:
    """A difference between two versions, in a file or in the existence of a folder."""

    path: str
    kind: Literal["added", "removed", "modified", "mode"]
    # A symbolic link or a submodule, which is never itself opened as a file.
    is_link: bool
    is_folder: bool


class BuildInputs:
    """The set of paths that a repository's `build_ignores` and `build_inputs` make inputs."""

    def __init__(self, settings: RepositorySettings) -> None:
        self._ignored, self._kept = map(_matcher, (settings.build_ignores, settings.build_inputs))
        # The default patterns yield to what a build reads. Those that the operator added do not.
        self._exempt = _matcher([p for p in settings.build_ignores if p not in _USUALLY_IGNORED])
        self._digests: dict[str, str] = {}

    def __contains__(self, path: str) -> bool:
        names = (path, path.rpartition("/")[2])
        return any(map(self._kept.match, names)) or not any(map(self._ignored.match, names))

    def changes(self, repository: Repository, old: str, new: str) -> list[FileChange]:
        """Return the changes between two commits or trees, except in exempted files."""
        if old == new:
            return []
        words = repository.git_entries("diff-tree", "-t", "-z", "--no-renames", old, new)
        found = []
        for about, path in zip(words[::2], words[1::2], strict=True):
            modes = about[1:].split()[:2]
            names = (path, path.rpartition("/")[2])
            exempt = any(map(self._exempt.match, names)) and path not in self
            if not exempt and modes != ["040000", "040000"]:
                is_link = not {"120000", "160000"}.isdisjoint(modes)
                found.append(FileChange(path, _kind(*modes), is_link, "040000" in modes))
        return found

    def digest(self, version: Snapshot) -> str:
        """Return a hash of the version's inputs, submodule pointers included."""
        if version.commit not in self._digests:
            entries = version.repository.git_entries("ls-tree", "-rz", version.commit)
            own = "\0".join(entry for entry in entries if entry.partition("\t")[2] in self)
            self._digests[version.commit] = hashlib.sha256(os.fsencode(own)).hexdigest()
        return self._digests[version.commit]

    def unchanged_for(self, source: Repository, history: Sequence[str]) -> int:
        """Return how many commits, from the first on, have the same inputs as the first."""
        for start in range(0, len(history) - 1, _COMMITS_AT_ONCE):
            commits = history[start : start + _COMMITS_AT_ONCE + 1]
            listed = source.git_entries(
                *("diff-tree", "--stdin", "--always", "-r", "-z", "--name-only", "--no-renames"),
                stdin="".join(f"{new} {old}\n" for new, old in pairwise(commits)),
            )
            passed = 0
            for word in listed:
                if word == commits[passed]:
                    passed += 1
                elif word in self:
                    return start + passed
        return len(history)


def _kind(old_mode: str, new_mode: str) -> Literal["added", "removed", "modified", "mode"]:
    if not int(old_mode):
        return "added"
    if not int(new_mode):
        return "removed"
    return "modified" if old_mode == new_mode else "mode"
