"""Keep DBOS's job queues in step with the open attempts in `dispatches`.

A queue holds only an attempt's number, since every runner can read it. The token and the payload
go to the one runner whose claim the service grants, so enqueueing twice does no harm.
"""

from dbos import DBOS
from sqlalchemy import make_url
from sqlalchemy.exc import DBAPIError

from triage.analysis.jobs.machines import ACTIONS, LOCAL
from triage.base.clock import now
from triage.base.errors import InputError, ServiceError
from triage.service.runtime.state import Service
from triage.store.database import read_session
from triage.store.tables.dispatches import DispatchRow, DispatchState, open_dispatches
from workers import queues


class JobQueues(queues.QueueClient):
    """The job queues of one database: the local runner's, or all those of remote runners."""

    def __init__(self, url: str, local: bool) -> None:
        super().__init__(url)
        self._local = local

    def enqueue_job(self, dispatch: DispatchRow) -> None:
        """Enqueue an open attempt, if it belongs in this database and may need a runner."""
        if dispatch.queue.startswith(ACTIONS) or (dispatch.queue == LOCAL) != self._local:
            return
        # No heartbeat is checked for a local job, so one that was cut off is run again from here.
        if self._local or dispatch.state == DispatchState.WAITING:
            rank = queues.rank(dispatch.priority, dispatch.investigation_id)
            delay = (dispatch.due_at - now()).total_seconds()
            self.enqueue(
                dispatch.queue, str(dispatch.id), "job", dispatch.id, "", rank=rank, delay=delay
            )

    def enqueue_missing(self, service: Service) -> None:
        """Enqueue the open attempts that DBOS does not hold, as after a crash or a hand-back."""
        held = {(each.queue_name, each.deduplication_id) for each in self.unfinished("job")}
        for key, dispatch in _open_by_key(service).items():
            if key not in held:
                self.enqueue_job(dispatch)

    def cancel_abandoned(self, service: Service) -> None:
        """Cancel the workflows of ended attempts, and those that a runner took and never claimed.

        DBOS does not notice a dead runner, whose workflow would keep its attempt out of the queue.
        """
        workflows, dispatches = self.unfinished("job"), _open_by_key(service)
        silent_since = now().timestamp() - service.configuration.fleet.silence_seconds
        for workflow in workflows:
            dispatch = dispatches.get((workflow.queue_name, workflow.deduplication_id))
            abandoned = dispatch is None or (workflow.status == "PENDING" and not dispatch.runner)
            if abandoned and (workflow.updated_at or 0) / 1000 < silent_since:
                self.cancel([workflow.workflow_id])


def _open_by_key(service: Service) -> dict[tuple[str | None, str | None], DispatchRow]:
    with read_session(service.database) as session:
        return {(each.queue, str(each.id)): each for each in open_dispatches(session)}


def open_remote_queues(service: Service) -> JobQueues | None:
    """Set up the jobs database and return its queues, or None if there is no such database."""
    if (url := queues.jobs_database(service.settings)) is None:
        return None
    urls = [make_url(each) for each in (url, service.settings.database_url) if each]
    if len({(u.host, u.port or 5432, u.query.get("host"), u.database) for u in urls}) < len(urls):
        remedy = f"give {queues.JOBS_VARIABLE} another"
        raise InputError(f"runners must not reach the service's own database; {remedy}")
    try:
        DBOS.migrate(url, application_role=service.configuration.fleet.runner_role)
    except Exception as error:
        said = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        remedy = f"check {queues.JOBS_VARIABLE} and fleet.runner_role"
        raise ServiceError(f"cannot set up the jobs database: {said}; {remedy}") from None
    return JobQueues(url, local=False)
