"""Make built files appear in a checkout, as symbolic links."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from workers.system.folders import is_plain_folder, remove_entry

_NEVER = ("__pycache__", ".git")


def links_to(built: Path, at: str, withheld: Collection[str]) -> dict[str, str]:
    """Return the fewest links, by path in the checkout, that show `built` at `at`.

    The `withheld` paths are left out. A folder with nothing withheld is one link, and so keeps
    the bytecode that it came with.
    """
    entered = {folder for path in withheld for folder in parents_of(path)}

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


def create_links(tree: Path, links: Mapping[str, str]) -> None:
    """Create the links in the tree, never through a link that a patch has put there."""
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


def parents_of(path: str) -> Iterator[str]:
    """Yield the folders above a relative path, innermost first, ending with ""."""
    while path:
        yield (path := path.rpartition("/")[0])
