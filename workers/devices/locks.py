"""A lock for each card, shared by all the runners on a host."""

import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path

from triage.base.errors import InputError
from triage.base.locks import try_lock_folder


class CardLocks:
    """Locks by name, each a folder inside TRIAGE_CARD_LOCKS."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def take(self, name: str, stack: ExitStack, shared: bool = False) -> bool:
        """Take a lock until `stack` is closed. Return False if another holds it."""
        path = self.folder / re.sub(r"[^\w.:-]", "_", name)
        try:
            # The host's runners may be different users.
            for folder, mode in ((self.folder, 0o1777), (path, 0o755)):
                with suppress(FileExistsError):
                    folder.mkdir(parents=True)
                    folder.chmod(mode)
            flags = os.O_DIRECTORY | os.O_NOFOLLOW
            descriptor = try_lock_folder(path, shared=shared, open_flags=flags)
        except OSError as error:
            raise InputError(
                f"cannot lock a card in {self.folder}: {error.strerror}; "
                "set TRIAGE_CARD_LOCKS to a folder that all of this host's runners may write"
            ) from None
        if descriptor is not None:
            stack.callback(os.close, descriptor)
        return descriptor is not None

    def is_taken(self, name: str) -> bool:
        with ExitStack() as stack:
            return not self.take(name, stack, shared=True)
