"""Track and remove the files that one run leaves for a later one."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator

# Many programs share these, so what lies inside is told apart.
SHARED_FOLDERS = {".cache", ".config", ".local", ".local/share", ".local/state"}
NOT_STATE = {"__pycache__", ".pytest_cache", ".git"}


class ScratchFolders:
    """Remembers what `roots` (name to folder) held at first, to find what was added since."""

    def __init__(self, roots: dict[str, str]) -> None:
        self.roots = roots
        self.original = {path for root in roots.values() for path in _walk(root, None)}

    def _new_paths(self, root: str) -> list[str]:
        return [path for path in _walk(root, self.original) if path not in self.original]

    def _added(self) -> Iterator[tuple[str, str]]:
        for name, root in self.roots.items():
            for path in self._new_paths(root):
                for entry, place in _places(path, os.path.relpath(path, root), name):
                    yield f"{name}/{place}", entry

    def places(self) -> list[str]:
        """Return where files were added, such as `home/.cache/tool`."""
        return sorted({place for place, _ in self._added()})

    def forget(self, places: list[str]) -> None:
        """Remove what was added in these places."""
        for place, path in list(self._added()):
            if place in places:
                _remove(path)

    def reset(self) -> None:
        """Remove all that was added."""
        for root in self.roots.values():
            for path in self._new_paths(root):
                _remove(path)


def _places(path: str, relative: str, root_name: str) -> Iterator[tuple[str, str]]:
    if relative in SHARED_FOLDERS and os.path.isdir(path):
        for name in os.listdir(path):
            yield from _places(os.path.join(path, name), f"{relative}/{name}", root_name)
        return
    parts = relative.split("/")
    depth = len(parts) if root_name == "checkout" else 1
    while "/".join(parts[:depth]) in SHARED_FOLDERS and depth < len(parts):
        depth += 1
    yield path, "/".join(parts[:depth])


def _walk(folder: str, known: set[str] | None) -> Iterator[str]:
    """Yield the entries below `folder`, entering no mount and no folder that is not `known`."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in NOT_STATE:
                continue
            yield entry.path
            enter = entry.is_dir(follow_symlinks=False) and (known is None or entry.path in known)
            if enter and not os.path.ismount(entry.path):
                yield from _walk(entry.path, known)


def _remove(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                os.chmod(folder, 0o700)
    shutil.rmtree(path)
