"""Issues that webhooks have mentioned. Each is read afresh before anything is done about it."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from triage.store.tables.sweeps import HintRow
from triage.store.wakeups import Wakeup, notify


def add_hint(session: Session, repository: str, number: int) -> None:
    """Have an issue read soon, without waiting for the next sweep. Makes no request."""
    hint = session.get(HintRow, (repository.lower(), number))
    hint = hint or HintRow(repository=repository.lower(), number=number, times=0)
    hint.times += 1
    session.add(hint)
    notify(session, Wakeup.BACKLOG)


def hints_in(session: Session, repository: str, most: int) -> dict[int, int]:
    """Return how often each issue has been mentioned, by its number."""
    hints = select(HintRow.number, HintRow.times).filter_by(repository=repository)
    return dict(session.execute(hints.order_by(HintRow.number).limit(most)).all())


def remove_hints(session: Session, repository: str, hints: dict[int, int]) -> None:
    """Remove the hints, except for issues that have been mentioned again since."""
    for number, times in hints.items():
        session.execute(
            delete(HintRow).filter_by(repository=repository, number=number, times=times)
        )
