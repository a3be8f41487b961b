"""Make built files appear in a checkout, as links to where they lie."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from workers.checkouts.checkout import is_plain_folder, remove_entry

_NEVER = ("__pycache__", ".git")


def _folders_of(paths: Iterable[str]) -> set[str]:
    folders = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def links_to(built: Path, at: str, withheld: Collection[str]) -> dict[str, str]:
    """The fewest links, by path in the checkout, that show `built` at `at` bar `withheld`.

    A folder with nothing withheld is one link, and so keeps the bytecode that it came with.
    """
    entered = _folders_of(withheld)

    def walk(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
        for entry in list(os.scandir(folder)):
            path = prefix + entry.name
            if entry.name in _NEVER or path in withheld:
                continue
            if path not in entered:
                yield path, entry.path
            elif entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, f"{path}/")

    return dict(walk(str(built), f"{at}/" if at else ""))


def place(tree: Path, links: Mapping[str, str]) -> None:
    """A patch may have put links in the tree as well; nothing is written through one."""
    usable: dict[Path, bool] = {tree: True}

    def ready(folder: Path) -> bool:
        if folder not in usable:
            if ready(folder.parent) and not os.path.lexists(folder):
                folder.mkdir()
            usable[folder] = is_plain_folder(folder)
        return usable[folder]

    for name, target in links.items():
        path = tree / name
        if not ready(path.parent):
            continue
        try:
            path.symlink_to(target)
        except FileExistsError:
            # A submodule's folder, or one that only its bytecode kept.
            if is_plain_folder(path) and os.path.isdir(target) and os.listdir(target):
                remove_entry(path)
                path.symlink_to(target)
