"""The stored details of the state that a polluter leaves behind."""

from dataclasses import dataclass
from typing import Literal

from triage.ingest.logs.model import Frame


@dataclass(frozen=True)
class Leak:
    """One piece of state that a polluter changed and did not restore."""

    polluter: str
    # Plain text, such as "the variable BLOCK (unset, then '32')".
    description: str
    # What a repair has to do about it; repair/restorers.py has the kinds that it knows.
    kind: str = "other"
    # The object that changed is reached by the code `path` from `module`, whose source is `file`.
    module: str = ""
    path: str = ""
    file: str | None = None
    # Its attribute, the variable, or for a file its place, such as `home/.cache/tool`.
    name: str = ""
    how: Literal["added", "changed", "removed"] = "changed"
    # Code that continues `path`: a setter and its arguments, or a context manager.
    restore: tuple[str, ...] = ()
    # Further (module, path) pairs for the same object.
    also_named: tuple[tuple[str, str], ...] = ()
    # The project's frames that made the change, outermost first, where they were seen.
    stack: tuple[Frame, ...] = ()


@dataclass(frozen=True)
class Leaks:
    """The leaks behind one failure."""

    items: tuple[Leak, ...] = ()
    # Whether the test passed with just these undone. If not, they are only differences.
    confirmed: bool = False
    # The key of that run.
    run: str | None = None
