"""The commits at which a maintainer has allowed `prepare` the network."""

from sqlalchemy.orm import Session

from triage.store.tables.marks import get_mark, set_mark


def _name(source: str) -> str:
    return f"trusted:{source}"


def trusted_commits(session: Session, source: str) -> tuple[str, ...]:
    """`source` is that of an investigation's row, so trust in one project covers no other."""
    return tuple(sorted(get_mark(session, _name(source))))


def trust_commit(session: Session, source: str, commit: str, actor: str) -> None:
    set_mark(session, _name(source), get_mark(session, _name(source)) | {commit: actor})
