"""Tell this process, once a transaction is committed, that it has stored new work.

A wake-up only saves waiting. Periodic tasks also find the work, as they must when another process
wrote it or this one was killed.
"""

import threading
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.store.database import Database


class Wakeup(Enum):
    """The kind of work that was stored."""

    AGENDA = auto()
    INBOX = auto()
    OUTBOX = auto()
    DISPATCH = auto()
    JOB_ENDED = auto()
    BACKLOG = auto()


def notify(session: Session, wakeup: Wakeup, row: object = None) -> None:
    """Send a wake-up when the session commits. AGENDA and DISPATCH carry their row."""
    session.info.setdefault("wakeups", set()).add((wakeup, row))


class Wakeups:
    """Delivers a database's wake-ups to the coordinator, and to the threads that wait for one."""

    def __init__(self, database: Database) -> None:
        # Called in the thread that committed, so it must not raise.
        self.listener: Callable[[Wakeup, Any], None] = lambda wakeup, row: None
        # How many of each have come.
        self.counts: Counter[Wakeup | None] = Counter()
        # The service is stopping, and should start nothing new.
        self.closed = False
        self._changed = threading.Condition()
        sql.event.listen(database, "after_commit", self._deliver)

    def _deliver(self, session: Session) -> None:
        for wakeup, row in session.info.pop("wakeups", ()):
            with self._changed:
                self.counts[wakeup] += 1
                self._changed.notify_all()
            if not self.closed:
                self.listener(wakeup, row)

    def wait(self, wakeup: Wakeup | None, seen: int, seconds: float) -> None:
        """Wait for a wake-up. `seen` is its count from before the caller last read the tables."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self.counts[wakeup] != seen, seconds)

    def close(self) -> None:
        """End every wait, now and from now on."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
