"""Allow one service to a PostgreSQL database, whatever each process's TRIAGE_HOME is."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, OperationalError

from triage.store.database import Database

_LOCK = int.from_bytes(b"serving")
_CHECK_SECONDS = 1.0
# Otherwise the lock of a host that has lost its power would last for hours.
_OPTIONS = "-c tcp_keepalives_idle=30 -c tcp_keepalives_interval=10 -c tcp_keepalives_count=3"


class _AdvisoryLock:
    """A lock that lasts as long as its connection, so a restart of the database frees it."""

    def __init__(self, url: sql.URL) -> None:
        self._engine = sql.create_engine(
            url,
            poolclass=sql.NullPool,
            isolation_level="AUTOCOMMIT",
            connect_args={"options": _OPTIONS},
        )
        self._connection: sql.Connection | None = None
        self._mutex = threading.Lock()

    def take(self) -> bool:
        with self._mutex:
            if self._connection is None:
                connection = self._engine.connect()
                if connection.scalar(sql.select(sql.func.pg_try_advisory_lock(_LOCK))):
                    self._connection = connection
                else:
                    connection.close()
            return self._connection is not None

    def require(self, _: sql.Connection) -> None:
        """Fail as if the database were down while another process has the lock."""
        if not self.take():
            raise OperationalError(None, None, Exception("another triage serves this database"))

    def maintain(self, over: threading.Event) -> None:
        """Take the lock again whenever its connection is lost, until `over` is set."""
        while not over.wait(_CHECK_SECONDS):
            try:
                if self._connection:
                    self._connection.execute(sql.select(1))
            except DBAPIError:
                self.release()
            with suppress(DBAPIError):
                self.take()

    def release(self) -> None:
        with self._mutex:
            connection, self._connection = self._connection, None
        if connection:
            # Closing frees it too, but only a moment later.
            with connection, suppress(sql.exc.SQLAlchemyError):
                connection.execute(sql.select(sql.func.pg_advisory_unlock(_LOCK)))


@contextmanager
def service_lock(database: Database) -> Iterator[bool]:
    """Yield whether this process has the lock. SQLite needs none: its file is in TRIAGE_HOME."""
    engine: sql.Engine = database.kw["bind"]
    if engine.dialect.name == "sqlite":
        yield True
        return
    lock, over = _AdvisoryLock(engine.url), threading.Event()
    if not lock.take():
        yield False
        return
    keeper = threading.Thread(target=lock.maintain, args=(over,), daemon=True)
    keeper.start()
    sql.event.listen(engine, "begin", lock.require)
    try:
        yield True
    finally:
        sql.event.remove(engine, "begin", lock.require)
        over.set()
        keeper.join()
        lock.release()
