"""The commits at which a maintainer has let `prepare` use the network."""

from sqlalchemy.orm import Session

from triage.store.tables.marks import get_mark, set_mark


def _name(source: str) -> str:
    return f"trusted:{source}"


def trusted_commits(session: Session, source: str) -> tuple[str, ...]:
    """Return the trusted commits of an investigation's `source`. Trust covers no other project."""
    return tuple(sorted(get_mark(session, _name(source))))


def trust_commit(session: Session, source: str, commit: str, actor: str) -> None:
    set_mark(session, _name(source), get_mark(session, _name(source)) | {commit: actor})
