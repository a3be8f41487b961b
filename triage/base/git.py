"""Run git, and read a repository and the files of its commits."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path

from triage.base.errors import InputError, TriageError

# Set by a calling git hook, these would point every command at another repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
# What running or installing a project leaves, and what triage itself is given.
_BYPRODUCT = re.compile(r"(__pycache__|_cache|\.egg-info|venv)/$|\.(pyc|log|diff|patch)$")
_OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_SNAPSHOTS_REMEMBERED = 8


class GitError(TriageError):
    """A git command failed."""

    @property
    def without_credentials(self) -> str:
        """The message, without the user names and passwords in its URLs."""
        return re.sub(r"//[^/@\s]*@", "//", str(self))


def git(
    folder: Path,
    *arguments: str,
    stdin: str | None = None,
    variables: Mapping[str, str] | None = None,
    allowed: Sequence[int] = (0,),
) -> str:
    """Run git and return its output, with line ends and stray bytes kept as they are."""
    environment = {k: v for k, v in os.environ.items() if k not in _LOCATION_VARIABLES}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), "-c", "core.quotePath=false", *arguments],
            input=(stdin or "").encode(errors="surrogateescape"),
            env=environment | dict(variables or {}),
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError("git is not installed; install it and put it on PATH") from None
    if done.returncode not in allowed:
        raise GitError("git: " + " ".join(done.stderr.decode(errors="replace").split()))
    return done.stdout.decode(errors="surrogateescape")


@dataclass(frozen=True)
class Repository:
    """A checkout or a clone. `variables` carry the credentials that a partial clone needs."""

    path: Path
    variables: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def open(cls, path: Path) -> "Repository":
        """Open the checkout that contains `path`. It must have a commit."""
        if not path.is_dir():
            raise InputError(f"{path} is not a folder; give --repo a git checkout")
        try:
            repository = cls(Path(git(path, "rev-parse", "--show-toplevel").rstrip("\n")))
        except GitError as error:
            raise InputError(f"{path} is not a git checkout; give --repo one ({error})") from None
        if repository.resolve("HEAD") is None:
            raise InputError(f"{path} has no commits; commit the project first")
        return repository

    def git(self, *arguments: str, stdin: str | None = None, allowed: Sequence[int] = (0,)) -> str:
        return git(self.path, *arguments, stdin=stdin, variables=self.variables, allowed=allowed)

    def git_entries(
        self, *arguments: str, stdin: str | None = None, allowed: Sequence[int] = (0,)
    ) -> list[str]:
        """Run a git command that has `-z`, and return the entries that it prints."""
        return self.git(*arguments, stdin=stdin, allowed=allowed).split("\0")[:-1]

    def common_folder(self) -> Path:
        """Return the git folder with the objects and configuration, which worktrees share."""
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir")[:-1])

    def resolve(self, revision: str) -> str | None:
        """Return the full SHA of a commit, or None if the repository does not have it."""
        name = f"{revision}^{{commit}}"
        found = self.git("rev-parse", "-q", "--verify", "--end-of-options", name, allowed=(0, 1))
        return found.strip() or None

    def uncommitted(self) -> tuple[str, ...]:
        """Return the paths that differ from HEAD, then the untracked ones."""
        with tempfile.TemporaryDirectory() as folder:
            # git-lfs would store each changed file, and install its hooks, in the repository.
            options = (f"lfs.storage={folder}", f"core.hooksPath={folder}", "core.fsmonitor=false")
            entries = self.git_entries(
                *(word for option in options for word in ("-c", option)),
                *("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"),
            )
        kept = (e[3:] for e in entries if not (e.startswith("??") and _BYPRODUCT.search(e)))
        return tuple(dict.fromkeys(kept))

    def at(self, commit: str) -> "Snapshot":
        """Return a commit's or a tree's files. Those named by a full id are listed only once."""
        return self._remembered(commit) if _OBJECT_ID.fullmatch(commit) else Snapshot(self, commit)

    @cached_property
    def _remembered(self) -> Callable[[str], "Snapshot"]:
        return lru_cache(_SNAPSHOTS_REMEMBERED)(partial(Snapshot, self))


@dataclass(frozen=True)
class Snapshot:
    """The files of one commit."""

    repository: Repository
    commit: str
    _texts: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def _listing(self) -> tuple[dict[str, str], dict[str, str | None]]:
        modes: dict[str, str] = {}
        folders: dict[str, str | None] = {}
        for entry in self.repository.git_entries("ls-tree", "-rtz", self.commit):
            about, _, path = entry.partition("\t")
            mode, kind, object_id = about.split()
            if kind == "blob":
                modes[path] = sys.intern(mode)
            else:
                folders[path] = object_id if kind == "commit" else None
        return modes, folders

    @property
    def modes(self) -> dict[str, str]:
        """Each file's git mode, such as "100644", by path."""
        return self._listing[0]

    @property
    def folders(self) -> Collection[str]:
        """The folders, submodules among them, each before those that it holds."""
        return self._listing[1].keys()

    @cached_property
    def submodules(self) -> dict[str, str]:
        """Each submodule's commit, by path."""
        return {path: commit for path, commit in self._listing[1].items() if commit}

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(self.modes)

    def read(self, path: str) -> str | None:
        """Return a file's text, or None if the commit has no such file."""
        if path not in self.paths:
            return None
        if path not in self._texts:
            self._texts[path] = self.repository.git("cat-file", "blob", f"{self.commit}:{path}")
        return self._texts[path]

    def files_with(self, text: str, glob: str = "*.py") -> list[str]:
        """Return the files that contain `text` literally."""
        found = self.repository.git_entries(
            "grep", "-lzIF", "-e", text, self.commit, "--", glob, allowed=(0, 1)
        )
        return [entry.partition(":")[2] for entry in found]
