"""Tell this process's threads, once a transaction is committed, that there is work for them.

A bell only saves waiting: each listener also looks by itself, for other processes' writes.
"""

import threading
from enum import Enum, auto

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.store.database import Database


class Wakeup(Enum):
    AGENDA = auto()
    INBOX = auto()
    OUTBOX = auto()
    DISPATCH = auto()
    JOB_ENDED = auto()
    BACKLOG = auto()


def notify(session: Session, bell: Wakeup) -> None:
    session.info.setdefault("bells", set()).add(bell)


class Wakeups:
    def __init__(self, database: Database) -> None:
        self._rung = dict.fromkeys(Wakeup, 0)
        self._changed = threading.Condition()
        self.closed = False
        sql.event.listen(database, "after_commit", self._committed)

    def _committed(self, session: Session) -> None:
        self.sound(*session.info.pop("bells", ()))

    def sound(self, *wakeups: Wakeup) -> None:
        if wakeups:
            with self._changed:
                for bell in wakeups:
                    self._rung[bell] += 1
                self._changed.notify_all()

    def count(self, bell: Wakeup | None) -> int:
        return self._rung[bell] if bell else 0

    def wait(self, bell: Wakeup | None, heard: int, seconds: float) -> None:
        """`heard` is the count from before the caller last looked, so that no ring is missed."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self.count(bell) != heard, seconds)

    def close(self) -> None:
        """End every wait, now and from now on."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
