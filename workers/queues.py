"""DBOS, set up in the one way that the coordinator and the runners share."""

from datetime import UTC, datetime, timedelta

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

APPLICATION = "triage"
# The default is a hash of the source, with which every upgrade would strand the queued work.
VERSION = "1"
KEPT = timedelta(minutes=10)
_HIGHEST_PRIORITY = 1_000_000


def configure(url: str, executor: str) -> None:
    config: DBOSConfig = {
        "name": APPLICATION,
        "system_database_url": url,
        "executor_id": executor,
        "application_version": VERSION,
        "serializer": DBOSPortableJSONSerializer(),
        "enable_otlp": False,
        "log_level": "WARNING",
        "scheduler_polling_interval_sec": 1,
    }
    DBOS(config=config)


def rank(priority: int) -> int:
    """DBOS takes the lowest number first."""
    return max(_HIGHEST_PRIORITY - priority, 1)


def prune() -> None:
    """What a finished workflow found is in our own tables."""
    before = (datetime.now(UTC) - KEPT).isoformat()
    while old := DBOS.list_workflows(
        completed_before=before, limit=500, load_input=False, load_output=False
    ):
        DBOS.delete_workflows([workflow.workflow_id for workflow in old])
