"""Turn Git LFS pointers into the files that they stand for."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from triage.base.git import GitError, Repository, Snapshot
from triage.base.scratch_repository import ScratchRepository

_POINTER = re.compile(
    r"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*"
    r"oid sha256:([0-9a-f]{64})\nsize (\d+)\n"
)
# What git-lfs prints around the reason for a failure.
_PADDING = re.compile(r".*Smudge error: .*?[0-9a-f]{64}\): |\b[0-9a-f]{64}\b| Errors logged.*")
_MAX_POINTER_BYTES = 1024
_STORE = ("-c", "core.looseCompression=0", "hash-object", "-w", "--no-filters")


@dataclass(frozen=True)
class Pointer:
    """A Git LFS pointer: its own blob, and the hash and size of the real file."""

    blob: str
    oid: str
    size: int


def uses_lfs(version: Snapshot) -> bool:
    files = (path for path in version.paths if path.rpartition("/")[2] == ".gitattributes")
    return any("filter=lfs" in (version.read(path) or "") for path in files)


def pointers_in(index: Repository) -> dict[str, Pointer]:
    """Return the LFS pointers in the repository's index, by path."""
    rows = (entry.partition("\t") for entry in index.git_entries("ls-files", "-sz"))
    blobs = {path: about.split()[1] for about, _, path in rows if about.startswith("100")}
    asked = "".join(f"{path}\0" for path in blobs)
    words = index.git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=asked).split("\0")
    paths = [path for path, value in zip(words[::3], words[2::3], strict=False) if value == "lfs"]
    listed = index.git("cat-file", "--batch-check", stdin="".join(f"{blobs[p]}\n" for p in paths))
    sizes = (line.split() for line in listed.splitlines())
    small = "".join(f"{blob}\n" for blob, _, size in sizes if int(size) < _MAX_POINTER_BYTES)
    texts = index.git("cat-file", "--batch=%(objectname)", stdin=small)
    found = re.findall(rf"^([0-9a-f]+)\n{_POINTER.pattern}", texts, re.MULTILINE)
    known = {blob: Pointer(blob, oid, int(size)) for blob, oid, size in found}
    return {path: known[blobs[path]] for path in paths if blobs[path] in known}


class LargeFiles:
    """Finds or fetches LFS files, and stores them as blobs in a scratch repository."""

    def __init__(self, source: Repository, scratch: Repository, home: Path) -> None:
        self._source, self._scratch, self._store = source, scratch, home / "lfs"
        # By pointer: the real file's blob, or why there is none.
        self.blobs: dict[Pointer, str] = {}
        self.faults: dict[Pointer, str] = {}

    def obtain(self, path: str, pointer: Pointer, git_folders: Iterable[Path]) -> None:
        """Add a pointer to `blobs`, or to `faults`. Local LFS stores are tried first."""
        if pointer in self.blobs or pointer in self.faults:
            return
        name = Path("objects", pointer.oid[:2], pointer.oid[2:4], pointer.oid)
        for file in (self._store / name, *(folder / "lfs" / name for folder in git_folders)):
            if file.is_file():
                self.blobs[pointer] = self._scratch.git(*_STORE, "--", str(file)).strip()
                return
        try:
            content = self._smudged(path, pointer)
        except GitError as error:
            message = _PADDING.sub("", error.without_credentials)[:200]
            self.faults[pointer] = f"it could not be fetched ({message})"
            return
        if not _POINTER.match(content):
            self.blobs[pointer] = self._scratch.git(*_STORE, "--stdin", stdin=content).strip()
        elif shutil.which("git-lfs"):
            self.faults[pointer] = "its content has not been fetched"
        else:
            self.faults[pointer] = "git-lfs is not installed"

    def _smudged(self, path: str, pointer: Pointer) -> str:
        """Run the LFS filter. It is a command, so only the source's own settings may name it."""
        source = self._source
        options = {"include.path": f"{source.common_folder()}/config"}
        configured = source.git("config", "--get-regexp", r"^filter\.lfs\.", allowed=(0, 1))
        if not configured and shutil.which("git-lfs"):
            options["filter.lfs.smudge"] = "git-lfs smudge -- %f"
            options["filter.lfs.required"] = "true"
        # git-lfs writes hooks and settings into the repository that it runs in.
        with ScratchRepository.temporary(source) as scratch:
            for key, value in options.items():
                scratch.repository.git("config", key, value)
            self._store.mkdir(parents=True, exist_ok=True)
            (scratch.folder / "lfs").symlink_to(self._store)
            (scratch.folder / "info").mkdir(exist_ok=True)
            (scratch.folder / "info/attributes").write_text("* filter=lfs -text\n")
            variables = {
                **source.variables,
                "GIT_DIR": str(scratch.folder),
                # For .lfsconfig.
                "GIT_WORK_TREE": str(source.path),
                "GIT_LFS_SKIP_SMUDGE": "0",
            }
            text = self._scratch.git("cat-file", "blob", pointer.blob)
            blob = scratch.repository.git(*_STORE, "--stdin", stdin=text).strip()
            return Repository(source.path, variables).git(
                *("-c", f"core.hooksPath={scratch.folder}/hooks", "-c", "core.bare=false"),
                *("-c", "lfs.transfer.maxretries=1"),
                *("cat-file", "--filters", f"--path={path}", blob),
            )
