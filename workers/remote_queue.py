"""The coordinator's side of the jobs database, where runners can write: it reads only statuses."""

import time
from datetime import UTC, datetime

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from sqlalchemy import make_url, select
from sqlalchemy.exc import DBAPIError

from triage.analysis.jobs.machines import ACTIONS, LOCAL
from triage.base.codec import digest
from triage.base.errors import InputError, ServiceError
from triage.service.fleet.maintenance import heartbeat_seconds
from triage.service.fleet.sending import next_to_send
from triage.service.runtime.state import Service
from triage.service.scheduler.tasks import PeriodicTask
from triage.store.database import read_session
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow, DispatchState, end_dispatch
from triage.store.wakeups import Wakeup
from workers import queues

_BATCH = 500
_SENT = select(DispatchRow).where(
    DispatchRow.sent, DispatchRow.queue != LOCAL, ~DispatchRow.queue.startswith(ACTIONS)
)


def _workflow_id(dispatch: DispatchRow) -> str:
    """With the token, since a restored database gives out the same numbers again."""
    return f"{dispatch.id}-{digest(dispatch.token)[:8]}"


def _check_apart(jobs: str, main: str | None) -> None:
    urls = [make_url(url) for url in (jobs, main) if url]
    places = {(url.host, url.port or 5432, url.query.get("host"), url.database) for url in urls}
    if len(places) < len(urls):
        raise InputError(
            "runners must not reach the service's own database; "
            f"give {queues.JOBS_VARIABLE} another"
        )


class RemoteQueue:
    def __init__(self, service: Service, url: str) -> None:
        queues.never_unpickle()
        self._fleet = service.configuration.fleet
        self._client = DBOSClient(
            system_database_url=url,
            serializer=DBOSPortableJSONSerializer(),
            application_name=queues.APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )
        # Since when each unclaimed ticket has been out of its queue.
        self._astray: dict[str, float] = {}

    @classmethod
    def open(cls, service: Service) -> "RemoteQueue | None":
        """None where no jobs database is configured."""
        if (url := queues.jobs_database(service.settings)) is None:
            return None
        _check_apart(url, service.settings.database_url)
        try:
            DBOS.migrate(url, application_role=service.configuration.fleet.runner_role)
        except Exception as error:
            said = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            remedy = f"check {queues.JOBS_VARIABLE} and fleet.runner_role"
            raise ServiceError(f"cannot set up the jobs database: {said}; {remedy}") from None
        return cls(service, url)

    def chores(self) -> list[PeriodicTask]:
        return [
            PeriodicTask("tickets", self.send, 1, Wakeup.DISPATCH),
            PeriodicTask("lost tickets", self.look_for_lost, heartbeat_seconds(self._fleet)),
            PeriodicTask("old tickets", self.prune, 300),
        ]

    def send(self, service: Service) -> None:
        with read_session(service.database) as session:
            dispatches = next_to_send(session, local=False)
        for dispatch in dispatches:
            self._client.enqueue(
                {
                    "workflow_name": "job",
                    "queue_name": dispatch.queue,
                    "workflow_id": _workflow_id(dispatch),
                    "app_version": queues.VERSION,
                    "priority": queues.rank(dispatch),
                },
                dispatch.id,
                dispatch.token,
            )
            with service.database.begin() as session:
                session.get_one(DispatchRow, dispatch.id).sent = True

    def look_for_lost(self, service: Service) -> None:
        """Such as one whose runner died between taking it from the queue and claiming the job."""
        # After an outage, the count starts again.
        before, self._astray = self._astray, {}
        with read_session(service.database) as session:
            unclaimed = session.scalars(_SENT.filter_by(state=DispatchState.WAITING))
            tickets = {_workflow_id(dispatch): dispatch.id for dispatch in unclaimed}
        if not tickets:
            return
        queued = self._ids(workflow_ids=list(tickets), status="ENQUEUED")
        self._astray = {key: before.get(key, time.monotonic()) for key in tickets.keys() - queued}
        for key, since in self._astray.items():
            if time.monotonic() - since > self._fleet.silence_seconds:
                with service.database.begin() as session:
                    dispatch = session.get_one(DispatchRow, tickets[key])
                    if dispatch.state == DispatchState.WAITING:
                        end_dispatch(
                            session, dispatch, DispatchState.WITHDRAWN, "its ticket was lost"
                        )

    def prune(self, service: Service) -> None:
        """Whatever its status: a dead runner's stays pending, and a gone queue's enqueued."""
        before = (datetime.now(UTC) - queues.KEPT).isoformat()
        with read_session(service.database) as session:
            needed = select(DispatchRow).where(DispatchRow.state.in_(OPEN_STATES))
            kept = set(map(_workflow_id, session.scalars(needed)))
        while old := self._ids(end_time=before, limit=len(kept) + _BATCH) - kept:
            self._client.delete_workflows(list(old))

    def _ids(self, **filters: object) -> set[str]:
        found = self._client.list_workflows(load_input=False, load_output=False, **filters)  # type: ignore[arg-type]
        return {workflow.workflow_id for workflow in found}

    def close(self) -> None:
        self._client.destroy()
