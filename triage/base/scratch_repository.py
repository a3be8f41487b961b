"""Build patched versions of a project without touching the user's repository."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from triage.base.git import GitError, Repository, Snapshot, git

# The user's settings (diff prefixes, line-end conversion, hooks) must not shape a patch or a tree.
_PLAIN_GIT = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
_SNAPSHOTS_REMEMBERED = 8


class ConflictError(GitError):
    """A patch conflicts with the version that it is merged into."""

    def __init__(self, files: list[str]) -> None:
        super().__init__(f"the patch conflicts in {', '.join(files) or 'some file'}")
        self.files = files


class ScratchRepository:
    """A bare repository that borrows the source's objects and adds trees of its own."""

    def __init__(self, source: Repository, folder: Path) -> None:
        self.source, self.folder = source, folder
        folder.mkdir(parents=True, exist_ok=True)
        kind = source.git("rev-parse", "--show-object-format").strip()
        git(folder, "init", "-q", "--bare", "--template=", f"--object-format={kind}")
        shared = source.common_folder()
        self.borrowed = shared / "objects"
        (folder / "objects/info/alternates").write_text(f"{self.borrowed}\n")
        if (shared / "shallow").exists():
            shutil.copy(shared / "shallow", folder)
        self._partial = any(self.borrowed.glob("pack/*.promisor"))
        self._complete: set[str] = set()
        self.repository = Repository(folder, _PLAIN_GIT | {"GIT_DIR": str(folder)})
        # A snapshot keeps its listing and the files that were read.
        self._snapshot = lru_cache(_SNAPSHOTS_REMEMBERED)(self.repository.at)
        index = {"GIT_INDEX_FILE": str(folder / "draft-index")}
        self._staging = Repository(folder, {**self.repository.variables, **index})

    @classmethod
    @contextmanager
    def temporary(cls, source: Repository) -> Iterator["ScratchRepository"]:
        """Yield a scratch repository in a folder that is removed afterwards."""
        with tempfile.TemporaryDirectory(prefix="triage-") as folder:
            yield cls(source, Path(folder))

    def copy_tags(self) -> bool:
        """Copy the source's tags, which `git describe` needs. Return whether there are any."""
        tags = self.source.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (self.folder / "packed-refs").write_bytes(os.fsencode(tags))
        return bool(tags)

    def at(self, commit: str) -> Snapshot:
        """Return a commit of the source, fetching in one go the files a partial clone lacks."""
        if self._partial and commit not in self._complete:
            listed = self.source.git(
                "rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}"
            )
            missing = [line[1:] for line in listed.splitlines() if line.startswith("?")]
            if missing:
                self.source.git(
                    *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "origin", "--no-tags"),
                    *("--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none"),
                    "--stdin",
                    stdin="\n".join(missing) + "\n",
                )
            self._complete.add(commit)
        return self._snapshot(commit)

    def patched(self, base: Snapshot, patches: Sequence[str]) -> Snapshot:
        """Return `base` with the patches applied. Raise GitError if one does not apply."""
        if not any(patches):
            return base
        self._staging.git("read-tree", base.commit)
        for patch in filter(None, patches):
            self._staging.git("apply", "--cached", "--whitespace=nowarn", "-", stdin=patch)
        return self._written()

    def merged(self, base: Snapshot, patch: str) -> Snapshot:
        """Merge in a patch that was made on another version, or raise ConflictError."""
        self._staging.git("read-tree", base.commit)
        try:
            self._staging.git("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch)
        except GitError as error:
            unmerged = self._staging.git_entries("ls-files", "-uz")
            gone = re.findall(r"error: (\S+): does not exist", str(error))
            files = [entry.partition("\t")[2] for entry in unmerged] + gone
            raise ConflictError(list(dict.fromkeys(files))) from None
        return self._written()

    def with_files(self, base: Snapshot, files: Mapping[str, str | None]) -> Snapshot:
        """Return `base` with these files written. None deletes a file."""
        if not files:
            return base
        self._staging.git("read-tree", base.commit)
        for path, text in files.items():
            if text is None:
                self._staging.git("rm", "-qf", "--cached", "--", f":(literal){path}")
                continue
            mode = base.modes.get(path, "100644")
            blob = self._staging.git("hash-object", "-w", "--stdin", stdin=text).strip()
            self._staging.git("update-index", "--add", "--cacheinfo", mode, blob, path)
        return self._written()

    def _written(self) -> Snapshot:
        return self._snapshot(self._staging.git("write-tree").strip())

    def diff(self, old: Snapshot, new: Snapshot) -> str:
        return self.repository.git("diff-tree", "-p", "--binary", old.commit, new.commit)

    def changed_files(self, old: Snapshot, new: Snapshot) -> list[str]:
        return self.repository.git_entries(
            "diff-tree", "-r", "-z", "--name-only", old.commit, new.commit
        )
