"""Keep TRIAGE_HOME private, since the stored logs and runs may hold secrets."""

import stat
from pathlib import Path

from triage.base.errors import InputError


def create_home(home: Path) -> None:
    """Create TRIAGE_HOME, readable only by its owner. Call this before writing there."""
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    keep_private(home)


def keep_private(home: Path) -> None:
    """Remove other users' access to the folder, if it exists."""
    try:
        mode = home.stat().st_mode
    except OSError:
        return
    if not (stat.S_ISDIR(mode) and mode & 0o077):
        return
    remedy = "set TRIAGE_HOME to a folder of your own, and move triage's files there"
    # Closing a folder such as /tmp would break every other program.
    if mode & stat.S_ISVTX or home == home.parent:
        raise InputError(f"{home} is shared with other users, and would hold secrets; {remedy}")
    try:
        home.chmod(stat.S_IMODE(mode) & ~0o077)
    except OSError as error:
        raise InputError(
            f"other users can read {home}, and it cannot be made private ({error.strerror}); "
            f"become its owner, or {remedy}"
        ) from None
