"""A lock for each card, which threads and processes share, and which ends with its holder."""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path

from triage.base.errors import InputError


class Locks:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def take(self, name: str) -> int | None:
        """A descriptor that holds the lock until it is closed. None if another has it."""
        return self._lock(name, fcntl.LOCK_EX)

    def is_taken(self, name: str) -> bool:
        descriptor = self._lock(name, fcntl.LOCK_SH)
        if descriptor is not None:
            os.close(descriptor)
        return descriptor is None

    def _lock(self, name: str, kind: int) -> int | None:
        path = self.folder / re.sub(r"[^\w.:-]", "_", name)
        try:
            # The host's runners may be different users.
            for folder, mode in ((self.folder, 0o1777), (path, 0o755)):
                with suppress(FileExistsError):
                    folder.mkdir(parents=True)
                    folder.chmod(mode)
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError as error:
            raise InputError(
                f"cannot lock a card in {self.folder}: {error.strerror}; "
                "set TRIAGE_CARD_LOCKS to a folder that all of this host's runners may write"
            ) from None
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor
