"""Hold an unusually large batch of newly disabled tests until a person approves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.base.clock import now
from triage.store.lookup import find_all
from triage.store.tables.sweeps import DisabledRow
from triage.store.wakeups import Wakeup, notify

# Webhooks bring a burst one issue at a time, so all that came within this long are one batch.
WINDOW = timedelta(hours=6)


@dataclass(frozen=True)
class HeldBatch:
    """One repository's held tests."""

    repository: str
    issues: int
    tests: int
    since: datetime


def hold_if_many(new: Sequence[DisabledRow], rows: Sequence[DisabledRow], most: int) -> None:
    """Hold the `new` rows if over `most` issues came lately. `rows` must include the new ones."""
    start = now() - WINDOW
    recent = {row.number for row in rows if row.seen_at >= start and not row.approved_by}
    for row in new:
        row.held = len(recent) > most


def held_batches(session: Session) -> list[HeldBatch]:
    """Return the batches that wait for approval, by repository."""
    figures = (func.count(DisabledRow.number.distinct()), func.count())
    batches = (
        select(DisabledRow.repository, *figures, func.min(DisabledRow.seen_at))
        .where(DisabledRow.held, DisabledRow.enabled_at.is_(None))
        .group_by(DisabledRow.repository)
        .order_by(DisabledRow.repository)
    )
    return [HeldBatch(*batch) for batch in session.execute(batches)]


def approve_batch(session: Session, repository: str, actor: str) -> int:
    """Let the held tests into the backlog, where the limits still apply. Returns how many."""
    rows = find_all(session, DisabledRow, repository=repository.lower(), approved_by=None)
    notify(session, Wakeup.BACKLOG)
    return release_held(rows, actor)


def release_held(rows: Sequence[DisabledRow], actor: str) -> int:
    """Approve the rows if any is held, and return how many were."""
    released = sum(row.held and row.enabled_at is None for row in rows)
    # The start of the batch, which was not held, must not count towards the next.
    for row in rows if released else ():
        row.held, row.approved_by = False, row.approved_by or actor
    return released
