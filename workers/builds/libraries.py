"""Packages that the checkout holds as source, and that also exist built somewhere else."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from triage.base.git import Repository

ROOTS = ("", "src", "lib", "python")
_COMMITS_RECALLED = 5000
_GIT_VERSION = re.compile(r"""^git_version\b[^=\n]*=\s*['"]([0-9a-f]{40,64})['"]""", re.MULTILINE)


@dataclass(frozen=True)
class Library:
    # In the checkout, the folder that holds the package.
    root: str
    built: Path

    @property
    def place(self) -> str:
        return os.path.join(self.root, self.built.name)

    def commit(self) -> str | None:
        """What it was built from, as PyTorch and its relatives record it."""
        file = self.built / "version.py"
        if file.is_symlink() or not file.is_file():
            return None
        with file.open(encoding="utf-8", errors="replace") as opened:
            found = _GIT_VERSION.search(opened.read(100_000))
        return found[1] if found else None

    def companions(self) -> dict[str, str]:
        """Links for the folders that its native libraries look for beside the package."""
        beside = (self.built.with_name(name) for name in (f"{self.built.name}.libs", "nvidia"))
        return {os.path.join(self.root, path.name): str(path) for path in beside if path.is_dir()}


def packages_in(site: Path) -> list[Path]:
    folders = (path for path in sorted(site.iterdir()) if not path.is_symlink())
    return [folder for folder in folders if (folder / "__init__.py").is_file()]


def installed(name: str, folders: Sequence[str]) -> list[Path]:
    """A library in the interpreter, then the packages installed with it, as torchgen is."""
    for site in map(Path, folders):
        # A checkout on the import path may be the very source, with nothing built in it.
        if (site / name / "__init__.py").is_file() and _is_built(site / name):
            lists = site.glob(f"{name}-*.dist-info/top_level.txt")
            names = [name, *(word for file in lists for word in file.read_text().split())]
            return [site / other for other in dict.fromkeys(names) if (site / other).is_dir()]
    return []


def _is_built(package: Path) -> bool:
    return package.parent.name.endswith("-packages") or any(package.glob("*.so"))


def held_by(tree: Path, roots: Sequence[str], packages: Sequence[Path]) -> Iterator[Library]:
    for package in packages:
        for root in dict.fromkeys([*roots, *ROOTS]):
            if os.path.isfile(os.path.join(tree, root, package.name, "__init__.py")):
                yield Library(root, package)
                break


def once_tracked(source: Repository, place: str) -> frozenset[str]:
    """The files under `place` that main has, or lost in its recent history."""
    if source.resolve("HEAD") is None:
        return frozenset()
    only = ("--", f":(literal){place}")
    commits = source.git("rev-list", "--first-parent", f"-{_COMMITS_RECALLED}", "HEAD")
    deleted = source.git(
        *(
            "diff-tree",
            "--stdin",
            "-m",
            "-r",
            "-z",
            "--name-only",
            "--no-commit-id",
            "--no-renames",
        ),
        *("--diff-filter=D", *only),
        stdin=commits,
    )
    present = source.git("ls-tree", "-rz", "--name-only", "HEAD", *only)
    return frozenset((deleted + present).split("\0")[:-1])
