"""Open the database, bringing it up to date first."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Session, sessionmaker

from triage.errors import InputError

Database = sessionmaker[Session]
FILE_NAME = "triage.db"


def migrations_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return next(filter(Path.is_dir, (package / "migrations", package.parent / "migrations")))


def _revisions() -> list[str]:
    return sorted(path.name[:4] for path in (migrations_folder() / "versions").glob("[0-9]*.py"))


def _configure(connection: Any, _: object) -> None:
    # The driver's own transactions leave out schema changes, so we begin ours.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def engine_for(path: Path) -> sql.Engine:
    engine = sql.create_engine(
        sql.URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}
    )
    sql.event.listen(engine, "connect", _configure)
    # A reader that later writes would fail at once if another process had written meanwhile.
    sql.event.listen(engine, "begin", lambda opened: opened.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine


def migrate(connection: sql.Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    command.upgrade(config, revision)


def _bring_up_to_date(engine: sql.Engine, path: Path) -> None:
    with engine.begin() as connection:
        current = None
        if sql.inspect(connection).has_table("alembic_version"):
            current = connection.scalar(sql.text("SELECT version_num FROM alembic_version"))
        if current is not None and current not in _revisions():
            raise InputError(f"{path} was written by a newer triage; upgrade this one")
        if current != _revisions()[-1]:
            migrate(connection)


@contextmanager
def open_database(home: Path) -> Iterator[Database]:
    path = home / FILE_NAME
    engine = engine_for(path)
    try:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        # SQLite does not wait for its lock when it first switches a file to WAL.
        with (home / "triage.db.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _bring_up_to_date(engine, path)
    except OSError as error:
        raise InputError(f"cannot use {home}: {error.strerror}; set TRIAGE_HOME") from None
    except sql.exc.DatabaseError as error:
        remedy = "restore it from a backup, or set TRIAGE_HOME to another folder"
        raise InputError(f"cannot open {path}: {error.orig}; {remedy}") from None
    try:
        yield sessionmaker(engine, expire_on_commit=False)
    finally:
        engine.dispose()
