"""Tell, without starting git, that nothing in a small working tree was touched."""

import os
from pathlib import Path

# Above this, git is the quicker.
MOST_ENTRIES = 1500

Fingerprint = dict[str, tuple[int, ...]]


def fingerprint(tree: Path) -> Fingerprint | None:
    """Return each entry's mode, and each file's inode and time of change, bytecode aside.

    Returns None if the tree is large or unreadable, or its file system keeps only whole seconds.
    """
    found: Fingerprint = {}
    folders = [str(tree)]
    try:
        found[""] = (tree.lstat().st_mode,)
        for folder in folders:
            with os.scandir(folder) as entries:
                for entry in entries:
                    status = entry.stat(follow_symlinks=False)
                    if not entry.is_dir(follow_symlinks=False):
                        if not status.st_ctime_ns % 10**9:
                            return None
                        found[entry.path] = (status.st_mode, status.st_ino, status.st_ctime_ns)
                    elif entry.name != "__pycache__":
                        found[entry.path] = (status.st_mode,)
                        folders.append(entry.path)
                    if len(found) > MOST_ENTRIES:
                        return None
    except OSError:
        return None
    return found
