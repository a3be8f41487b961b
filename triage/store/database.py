"""Open the database, bringing it up to date first.

Transactions that may write take turns, on PostgreSQL as on SQLite, so that code which reads and
then writes is right on both. Keep them short, and use `reading` where nothing is written.
"""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Session, sessionmaker

from triage.errors import InputError, ServiceError
from triage.home import create_home

Database = sessionmaker[Session]
FILE_NAME = "triage.db"
# Any number will do, so long as nothing else in the database locks it.
_WRITERS_LOCK = int.from_bytes(b"triage")
_WRAPPED = "$python-json"


def migrations_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return next(filter(Path.is_dir, (package / "migrations", package.parent / "migrations")))


def _revisions() -> list[str]:
    return sorted(path.name[:4] for path in (migrations_folder() / "versions").glob("[0-9]*.py"))


def _configure_sqlite(connection: Any, _: object) -> None:
    # The driver's own transactions leave out schema changes, so we begin ours.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: sql.Connection) -> None:
    writing = not connection.get_execution_options().get("reading")
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
    elif writing:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
    else:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")


def _strict_json(value: object) -> str:
    """PostgreSQL refuses NaN and Infinity, which a failed comparison often holds."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps({_WRAPPED: json.dumps(value)})


def _from_strict_json(text: str | bytes) -> Any:
    value = json.loads(text)
    return json.loads(value[_WRAPPED]) if isinstance(value, dict) and _WRAPPED in value else value


def postgresql_url(url: str, variable: str) -> sql.URL:
    try:
        parsed = sql.make_url(url)
    except (sql.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(f"{variable} must look like postgresql://USER:PASSWORD@HOST/DATABASE")
    return parsed.set(drivername="postgresql+psycopg")


def engine_for(home: Path, url: str | None = None) -> sql.Engine:
    # Threads that wait their turn to write must not use up the connections of those that read.
    options: dict[str, Any] = {"pool_size": 10, "max_overflow": 50}
    if url is None:
        place = sql.URL.create("sqlite", database=str(home / FILE_NAME))
        engine = sql.create_engine(place, connect_args={"timeout": 60}, **options)
        sql.event.listen(engine, "connect", _configure_sqlite)
    else:
        engine = sql.create_engine(
            postgresql_url(url, "TRIAGE_DATABASE_URL"),
            # A process that froze in its turn would otherwise stop all others.
            connect_args={"options": "-c idle_in_transaction_session_timeout=120s"},
            pool_pre_ping=True,
            json_serializer=_strict_json,
            json_deserializer=_from_strict_json,
            **options,
        )
    sql.event.listen(engine, "begin", _begin)
    return engine


def migrate(connection: sql.Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    command.upgrade(config, revision)


def _create(connection: sql.Connection) -> None:
    """Where the migrations would end, in a tenth of their time."""
    from triage.store.schema import METADATA

    METADATA.create_all(connection)
    column = sql.Column("version_num", sql.String(32), primary_key=True)
    version = sql.Table("alembic_version", sql.MetaData(), column)
    version.create(connection)
    connection.execute(version.insert().values(version_num=_revisions()[-1]))


def _bring_up_to_date(engine: sql.Engine, place: str) -> None:
    with engine.begin() as connection:
        if not sql.inspect(connection).has_table("alembic_version"):
            _create(connection)
        current = connection.scalar(sql.text("SELECT version_num FROM alembic_version"))
        if current not in (None, *_revisions()):
            raise InputError(f"{place} was written by a newer triage; upgrade this one")
        if current != _revisions()[-1]:
            migrate(connection)


@contextmanager
def open_database(home: Path, url: str | None = None) -> Iterator[Database]:
    """SQLite under `home`, unless `url` names a PostgreSQL database."""
    from triage.store.summarising import keep_summaries

    engine = engine_for(home, url)
    place = f"the database {engine.url.database}" if url else str(home / FILE_NAME)
    try:
        create_home(home)
        # SQLite does not wait for its lock when it first switches a file to WAL.
        with (home / "triage.db.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _bring_up_to_date(engine, place)
    except OSError as error:
        raise InputError(f"cannot use {home}: {error.strerror}; set TRIAGE_HOME") from None
    except sql.exc.DatabaseError as error:
        if url:
            said = str(error.orig).partition("\n")[0]
            raise ServiceError(f"cannot open {place}: {said}; check TRIAGE_DATABASE_URL") from None
        remedy = "restore it from a backup, or set TRIAGE_HOME to another folder"
        raise InputError(f"cannot open {place}: {error.orig}; {remedy}") from None
    database = sessionmaker(engine, expire_on_commit=False)
    keep_summaries(database)
    try:
        yield database
    finally:
        engine.dispose()


def reading(database: Database) -> Session:
    """A session that sees one moment, and waits for no writer. Use it in a `with`."""
    return database(bind=database.kw["bind"].execution_options(reading=True))
