"""The time, which is always in UTC."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def start_of_today() -> datetime:
    """Return the last midnight in UTC, from which every daily limit counts."""
    return now().replace(hour=0, minute=0, second=0, microsecond=0)
