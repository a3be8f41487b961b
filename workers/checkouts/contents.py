"""Make one tree of a version's own files, its submodules' files and its files in Git LFS."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from triage.base.git import Repository, Snapshot
from triage.base.scratch_repository import ScratchRepository
from workers.checkouts.lfs import LargeFiles, Pointer, pointers_in, uses_lfs
from workers.checkouts.submodules import MAX_DEPTH, Submodules

# Beyond this, smallest first, a file in Git LFS is supplied only once a run has opened it.
EAGER_BYTES, EAGER_FILES = 256 << 20, 200
_VERSIONS_REMEMBERED = 8


@dataclass(frozen=True)
class ResolvedTree:
    """A version with its submodules and LFS files, and those that could not be had."""

    snapshot: Snapshot
    # By path, the files that are still pointers.
    pointers: dict[str, Pointer] = field(default_factory=dict)
    # By path, why a submodule is empty.
    empty: dict[str, str] = field(default_factory=dict)


class ContentResolver:
    """Turns versions into ResolvedTrees: call `of(version)`."""

    def __init__(self, scratch: ScratchRepository, home: Path, submodules: bool) -> None:
        # git's variables, which grow as submodules' objects are borrowed.
        self.variables = dict(scratch.repository.variables)
        self._scratch, self._with_submodules = scratch, submodules
        self._repository = Repository(scratch.folder, self.variables)
        self._submodules = Submodules(scratch.source, scratch.folder, self.variables, home)
        self._large_files = LargeFiles(scratch.source, self._repository, home)
        self.of = lru_cache(_VERSIONS_REMEMBERED)(self._resolve)

    def _index(self, tree: str) -> Repository:
        own = {"GIT_INDEX_FILE": str(self._scratch.folder / "filling-index")}
        index = Repository(self._scratch.folder, self.variables | own)
        index.git("read-tree", tree)
        return index

    def _resolve(self, version: Snapshot) -> ResolvedTree:
        empty: dict[str, str] = {}
        if self._with_submodules and ".gitmodules" in version.paths:
            version = self._with_submodule_files(version, empty)
        if not uses_lfs(version):
            return ResolvedTree(version, empty=empty)
        index = self._index(version.commit)
        pointers, size = pointers_in(index), 0
        for path in sorted(pointers, key=lambda path: pointers[path].size)[:EAGER_FILES]:
            size += pointers[path].size
            # After one failure the rest would most likely fail too, and as slowly.
            if size > EAGER_BYTES or self._large_files.faults:
                break
            self._obtain(path, pointers[path])
        blobs = self._large_files.blobs
        entries = (
            f"{version.modes[p]} {blobs[v]}\t{p}\0" for p, v in pointers.items() if v in blobs
        )
        index.git("update-index", "-z", "--index-info", stdin="".join(entries))
        left = {path: pointer for path, pointer in pointers.items() if pointer not in blobs}
        return ResolvedTree(self._repository.at(index.git("write-tree").strip()), left, empty)

    def _with_submodule_files(self, version: Snapshot, empty: dict[str, str]) -> Snapshot:
        for _ in range(MAX_DEPTH):
            links = version.submodules
            faults = {path: self._submodules.obtain(path, commit) for path, commit in links.items()}
            empty |= {path: fault for path, fault in faults.items() if fault}
            if links.keys() <= empty.keys():
                break
            index = self._index(version.commit)
            for path in links.keys() - empty.keys():
                index.git("update-index", "--force-remove", "--", path)
                index.git("read-tree", f"--prefix={path}/", f"{links[path]}^{{tree}}")
            version = self._repository.at(index.git("write-tree").strip())
        return version

    def _obtain(self, path: str, pointer: Pointer) -> None:
        folders = [self._scratch.borrowed.parent, *self._submodules.git_folders]
        self._large_files.obtain(path, pointer, folders)

    def fetch_opened(self, resolved: ResolvedTree, opened: Collection[str]) -> bool:
        """Fetch the files for the LFS pointers that a run opened. Return whether any came."""
        wanted = {path: resolved.pointers[path] for path in opened if path in resolved.pointers}
        for path, pointer in wanted.items():
            self._obtain(path, pointer)
        if came := any(pointer in self._large_files.blobs for pointer in wanted.values()):
            self.of.cache_clear()
        return came

    def explain_pointer(self, resolved: ResolvedTree, path: str, reader: str) -> tuple[str, str]:
        """Return the cause and the remedy for a reader that got only a file's LFS pointer."""
        why = self._large_files.faults.get(resolved.pointers[path], "it was not supplied")
        return (
            f"{reader} got only the Git LFS pointer of {path}: {why}",
            "Install git-lfs, run `git lfs pull` in a checkout, and give that as --repo",
        )
