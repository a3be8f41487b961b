"""Read one of our pull requests as it is now."""

from contextlib import suppress
from dataclasses import replace

from triage.github.client import GitHub
from triage.github.errors import GoneError
from triage.github.history import read_commit
from triage.github.pull_requests import PullState, read_pull
from triage.store.tables.threads import ThreadRow


def read_current_pull(github: GitHub, thread: ThreadRow) -> PullState:
    """Its head is the branch's own tip: for a while after a push, GitHub gives the old one."""
    pull = read_pull(github, thread.repository, thread.number)
    if pull.state == "open" and pull.head_repository:
        with suppress(GoneError):
            tip = read_commit(github, pull.head_repository, pull.head_ref).sha
            return replace(pull, head_sha=tip)
    return pull
