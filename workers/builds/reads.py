"""Record which of a project's files `prepare` read, to tell which changes need another build."""

import filecmp
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from triage.base.file_roles import is_prose
from triage.ingest.source.layout import path_suffixes
from workers.builds.inputs import FileChange, is_input_only_if_read
from workers.builds.links import parents_of
from workers.system.inotify import watch_folders

# The build's shell opens it first, which shows that opens are seen from where it runs.
FIRST_READ = ".git/HEAD"
OFFLINE_VARIABLE = "TRIAGE_OFFLINE"
_GIT_INDEX, _GIT_OBJECTS = ".git/index", ".git/objects/info/alternates"
_NAME = re.compile(rb"[\w.+-]{1,255}")
_GIT_EXPORT = re.compile(
    rb"\bgit\W{1,9}(?:archive|cat-file|checkout-index|worktree|file:|show\W{1,9}\S{0,99}:"
    rb"|clone\b(?![^\n]{0,200}(?://|@)))"
)


@dataclass(frozen=True)
class BuildReads:
    """The files, folders and file names that a build used."""

    files: tuple[str, ...] = ()
    # The folders that the build listed.
    folders: tuple[str, ...] = ()
    # File names in the command and in the files that it read. A test for a file's existence
    # opens nothing, so only the name shows it.
    names: tuple[str, ...] = ()
    # The build takes files from git's objects, where neither its reads nor a patch show.
    exports: bool = False
    # The build looks at $TRIAGE_OFFLINE, so it may skip steps offline.
    checks_offline: bool = False
    complete: bool = False

    @cached_property
    def _sets(self) -> tuple[set[str], ...]:
        return set(self.files), set(self.folders), set(self.names)

    def saw(self, change: FileChange) -> bool:
        """Return whether the build opened the file, or listed the folder that gained or lost it."""
        files, folders, _ = self._sets
        listed = change.kind != "modified" and os.path.dirname(change.path) in folders
        return listed or change.path in files

    def may_depend_on(self, change: FileChange) -> bool:
        """Return whether the change could affect the build. In doubt, it could."""
        if self.exports or not self.complete or change.is_link or self.saw(change):
            return True
        return change.kind != "modified" and os.path.basename(change.path) in self._sets[2]

    def plus(self, other: "BuildReads") -> "BuildReads":
        files, folders, names = (
            tuple(sorted(ours | theirs))
            for ours, theirs in zip(self._sets, other._sets, strict=True)
        )
        flags = (self.exports or other.exports, self.checks_offline or other.checks_offline)
        return BuildReads(files, folders, names, *flags, self.complete and other.complete)


def record_reads(
    tree: Path, site: Path, sources: Iterable[str], command: str, run: Callable[[], None]
) -> tuple[BuildReads, tuple[str, ...]]:
    """Call `run`. Return what it read of the `sources` in `tree`, and those that it rewrote."""
    before = {path: status for path in sources if (status := _status(tree / path))}
    folders = {"", *(folder for path in before for folder in parents_of(path))}
    in_git = [".git", os.path.dirname(_GIT_OBJECTS)]
    with watch_folders(tree, [*folders, *filter(lambda f: (tree / f).is_dir(), in_git)]) as opened:
        run()
    after = {path: _status(tree / path) for path in before}
    # Moving a file, or making a hard link to it, opens nothing.
    files = {p for p in before if p in opened.files or _identity(after[p]) != _identity(before[p])}
    # `git ls-files` lists every folder by reading the index.
    listed = folders if _GIT_INDEX in opened.files else folders & opened.folders
    # Tests read through the links that the build leaves.
    linked = set(_link_targets(tree, site, before.keys()))
    files |= {path for path in before if not linked.isdisjoint([path, *parents_of(path)])}
    listed |= {path for path in folders if not linked.isdisjoint([path, *parents_of(path)])}

    plain = {p: status for p in files if (status := after[p]) and stat.S_ISREG(status.st_mode)}
    rewritten = tuple(sorted(p for p in plain if plain[p].st_mtime != before[p].st_mtime))
    # Runs import the checkout's modules, not the copies that an installer made of them.
    files -= _only_installed(tree, site, plain.keys(), command) - set(rewritten)
    words, exports = set(), False
    for text in _texts(command, (tree / path for path in plain)):
        words.update(_NAME.findall(text))
        exports = exports or bool(_GIT_OBJECTS in opened.files and _GIT_EXPORT.search(text))
    reads = BuildReads(
        tuple(sorted(files)),
        tuple(sorted(listed)),
        tuple(
            sorted(filter(is_input_only_if_read, (word.decode() for word in words if b"." in word)))
        ),
        exports,
        OFFLINE_VARIABLE.encode() in words,
        opened.complete and FIRST_READ in opened.files,
    )
    return reads, rewritten


def _only_installed(tree: Path, site: Path, read: Collection[str], command: str) -> set[str]:
    """Return the modules that were copied into `site`, unless the build may have used one too."""
    copies = {
        path: name
        for path in read
        for name in path_suffixes(path)
        if path.endswith(".py") and (site / name).is_file()
        if filecmp.cmp(tree / path, site / name, shallow=False)
    }
    others = (tree / path for path in read if path not in copies and not is_prose(path))
    scripts = b"\n".join(_texts(command, others))
    packages = {name.partition("/")[0].removesuffix(".py") for name in copies.values()}
    signs = [rf"(?:import|from|-m)\s+{re.escape(package)}\b" for package in packages]
    signs += [rf"(?<![\w.]){re.escape(os.path.basename(path))}" for path in copies]
    signs += [r"""[*"']\.py\b"""]
    imported = any(any((tree / path).parent.glob("__pycache__/*")) for path in copies)
    # Any word of the command may be a script that was installed.
    launched = any(
        (site / "bin" / word.decode()).is_file() for word in _NAME.findall(command.encode())
    )
    used = imported or launched or re.search("|".join(signs).encode(), scripts)
    return set() if used else set(copies)


def _status(path: Path) -> os.stat_result | None:
    return path.lstat() if os.path.lexists(path) else None


def _identity(status: os.stat_result | None) -> object:
    return status and (status.st_ino, status.st_nlink, status.st_mtime_ns)


def _link_targets(tree: Path, site: Path, sources: Iterable[str]) -> Iterator[str]:
    """Yield the paths in the tree to which the build's own symbolic links lead."""
    tracked = {str(tree / path) for path in sources}
    for top in (tree, site):
        for parent, folders, files in os.walk(top):
            for link in (os.path.join(parent, name) for name in folders + files):
                if link not in tracked and os.path.islink(link):
                    target = Path(os.path.realpath(link))
                    if target.is_relative_to(tree):
                        yield "/".join(target.relative_to(tree).parts)


def _texts(command: str, files: Iterable[Path]) -> Iterator[bytes]:
    """Yield the command, then the start of each file. Scripts are short, and data may be huge."""
    yield command.encode()
    for file in files:
        if os.access(file, os.R_OK):
            with file.open("rb") as opened:
                yield opened.read(1 << 20)
