"""Which of a project's files a build depends on."""

import hashlib
import os
import re
from collections.abc import Sequence
from fnmatch import translate
from itertools import pairwise

from triage.git import Repository, Snapshot
from triage.settings import RepositorySettings

_COMMITS_AT_ONCE = 200


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


class Inputs:
    def __init__(self, settings: RepositorySettings) -> None:
        self._ignored, self._kept = map(_matcher, (settings.build_ignores, settings.build_inputs))
        self._digests: dict[str, str] = {}

    def __contains__(self, path: str) -> bool:
        names = (path, path.rpartition("/")[2])
        return any(map(self._kept.match, names)) or not any(map(self._ignored.match, names))

    def digest(self, version: Snapshot) -> str:
        """Equal for versions that one build serves. Submodule pointers count."""
        if version.commit not in self._digests:
            entries = version.repository.git("ls-tree", "-rz", version.commit).split("\0")[:-1]
            own = "\0".join(entry for entry in entries if entry.partition("\t")[2] in self)
            self._digests[version.commit] = hashlib.sha256(os.fsencode(own)).hexdigest()
        return self._digests[version.commit]

    def unchanged_for(self, source: Repository, history: Sequence[str]) -> int:
        """How many commits, from the first on, have the same inputs as it."""
        for start in range(0, len(history) - 1, _COMMITS_AT_ONCE):
            commits = history[start : start + _COMMITS_AT_ONCE + 1]
            listed = source.git(
                *("diff-tree", "--stdin", "--always", "-r", "-z", "--name-only", "--no-renames"),
                stdin="".join(f"{new} {old}\n" for new, old in pairwise(commits)),
            )
            passed = 0
            for word in listed.split("\0")[:-1]:
                if word == commits[passed]:
                    passed += 1
                elif word in self:
                    return start + passed
        return len(history)
