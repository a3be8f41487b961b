"""The commits at which a maintainer has let `prepare` use the network."""

from sqlalchemy.orm import Session

from triage.store.tables.marks import get_mark, set_mark


def trusted_commits(session: Session, source: str) -> tuple[str, ...]:
    """Return the trusted commits of an investigation's `source`. Trust covers no other project."""
    return tuple(sorted(get_mark(session, f"trusted:{source}")))


def trust_commit(session: Session, source: str, commit: str, actor: str) -> None:
    mark = f"trusted:{source}"
    set_mark(session, mark, get_mark(session, mark) | {commit: actor})
