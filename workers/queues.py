"""DBOS, set up in the one way that the coordinator and the runners share."""

from datetime import UTC, datetime, timedelta
from typing import NoReturn

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from dbos._serialization import DefaultSerializer
from sqlalchemy import NullPool, create_engine, text
from sqlalchemy.exc import DBAPIError

from triage.base.settings import Settings
from triage.store.database import postgresql_url
from triage.store.tables.dispatches import DispatchRow

APPLICATION = "triage"
JOBS_VARIABLE = "TRIAGE_JOBS_DATABASE_URL"
# The default is a hash of the source, with which every upgrade would strand the queued work.
VERSION = "1"
KEPT = timedelta(minutes=10)
_CHECK_SECONDS = 5
_HIGHEST_PRIORITY, _MOST_INVESTIGATIONS = 2000, 1_000_000


def _refuse(*_: object) -> NoReturn:
    raise ValueError("the jobs database holds a pickle, which triage never loads")


def never_unpickle() -> None:
    """DBOS reads each row in the format that the row names, whatever serializer it was given."""
    DefaultSerializer.deserialize = _refuse  # type: ignore[method-assign, assignment]


def configure(url: str, executor: str, *, migrate: bool = True) -> None:
    never_unpickle()
    config: DBOSConfig = {
        "name": APPLICATION,
        "system_database_url": url,
        "executor_id": executor,
        "application_version": VERSION,
        "serializer": DBOSPortableJSONSerializer(),
        "enable_otlp": False,
        "log_level": "WARNING",
        "scheduler_polling_interval_sec": 1 if migrate else 3600,
        "run_migrations": migrate,
    }
    DBOS(config=config)


def jobs_database(settings: Settings) -> str | None:
    if settings.triage_jobs_database_url is None:
        return None
    url = postgresql_url(settings.triage_jobs_database_url.get_secret_value(), JOBS_VARIABLE)
    return url.render_as_string(hide_password=False)


def why_unusable(url: str) -> str | None:
    """Why no ticket can be taken there now. DBOS itself only tries again, for ever."""
    limits = {"connect_timeout": _CHECK_SECONDS, "tcp_user_timeout": _CHECK_SECONDS * 1000}
    try:
        with create_engine(url, poolclass=NullPool, connect_args=limits).connect() as connection:
            connection.execute(text(f"SET LOCAL statement_timeout = '{_CHECK_SECONDS}s'"))
            # Taking a ticket is a write, which a standby or a role without its grant refuses.
            connection.execute(text("UPDATE dbos.workflow_status SET status = status WHERE false"))
    except DBAPIError as error:
        return describe_error(error)
    return None


def describe_error(error: Exception) -> str:
    said = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
    remedy = f"check {JOBS_VARIABLE} here, and fleet.runner_role on the service"
    return f"cannot use the jobs database: {said}; {remedy}"


def rank(dispatch: DispatchRow) -> int:
    """DBOS takes the lowest first. Older work is finished before newer work goes on."""
    urgency = _HIGHEST_PRIORITY - min(max(dispatch.priority, 0), _HIGHEST_PRIORITY)
    return urgency * _MOST_INVESTIGATIONS + min(dispatch.investigation_id, _MOST_INVESTIGATIONS)


def prune() -> None:
    """What a finished workflow found is in our own tables."""
    before = (datetime.now(UTC) - KEPT).isoformat()
    while old := DBOS.list_workflows(
        completed_before=before, limit=500, load_input=False, load_output=False
    ):
        DBOS.delete_workflows([workflow.workflow_id for workflow in old])
