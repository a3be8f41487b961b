"""The service's engine: DBOS queues and cron, under a reconciler whose state is in our tables."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import Any

from dbos import DBOS, SetEnqueueOptions
from sqlalchemy import update

from triage.analysis.jobs.machines import LOCAL
from triage.analysis.jobs.protocol import JobOutcome, JobToken
from triage.base.interrupts import DeferredInterrupt, deferred_interrupts
from triage.service.fleet.git_server import job_source
from triage.service.fleet.runner_api import DatabaseRunnerApi
from triage.service.fleet.sending import next_to_send
from triage.service.runtime.errors import log_error
from triage.service.runtime.state import Service
from triage.service.scheduler.reconciler import reconcile
from triage.service.scheduler.tasks import PeriodicTask, keep_doing, periodic_tasks, schedules
from triage.store.database import postgresql_url, read_session
from triage.store.tables.agenda import due
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow, DispatchState
from triage.store.tables.runners import store_runner
from triage.store.wakeups import Wakeup
from workers import queues
from workers.job_worker import JobWorker
from workers.remote_queue import RemoteQueue
from workers.runner_host import RunnerHost

RECONCILES, SCHEDULES = "reconciles", "schedules"
HEALTH_SECONDS = 60
_log = logging.getLogger(__name__)


def _control_database(service: Service) -> str:
    if url := service.settings.database_url:
        return postgresql_url(url, "TRIAGE_DATABASE_URL").render_as_string(hide_password=False)
    path = service.settings.home / "queues.db"
    # DBOS does not do this itself, and is five times slower without it.
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
    return f"sqlite:///{path}"


class Coordinator:
    def __init__(self, service: Service, runner_host: RunnerHost) -> None:
        self.service, self._premises = service, runner_host
        home, desk = service.settings.home, DatabaseRunnerApi(service.database)
        self.worker = JobWorker(LOCAL, home, desk, lambda _, o: job_source(service, o), runner_host)
        self.worker.on_sickness = lambda: self._report_health(service)
        self._post: RemoteQueue | None = None
        self._schedules = {each.name: each for each in schedules(service.configuration)}
        self._enqueued: set[int] = set()
        # Local jobs that ended without a word, and why. Nothing else would notice their silence.
        self._dropped: dict[JobToken, str] = {}
        self._threads: list[threading.Thread] = []

        # Each workflow is one step that may be repeated, so an upgrade strands none of them.
        @DBOS.workflow(name="reconcile")
        def reconciling(number: int) -> None:
            self._step(self._reconcile, number)

        @DBOS.workflow(name="job")
        def working(dispatch: int, token: str) -> None:
            self._step(self._work_on, JobToken(dispatch, token))

        @DBOS.workflow(name="schedule")
        def scheduled(_: datetime, name: Any) -> None:
            if name in self._schedules:
                self._step(self._schedules[name].run, service)

        self._reconciling, self._working, self._scheduled = reconciling, working, scheduled

    @staticmethod
    def _step(action: Callable[[Any], None], argument: object) -> None:
        def step() -> None:
            try:
                action(argument)
            except Exception as error:
                # Our tables still say what is due, so it will be tried again.
                log_error(error)

        DBOS.run_step({"name": "step"}, step)

    def _report_health(self, service: Service) -> None:
        cards = self._premises.cards()
        with service.database.begin() as session:
            store_runner(session, LOCAL, LOCAL, self._premises.machine, cards)

    def _work_on(self, ticket: JobToken) -> None:
        try:
            self.worker.run_job(ticket)
        except Exception as error:
            self._dropped[ticket] = log_error(error)

    def _reconcile(self, number: int) -> None:
        try:
            reconcile(self.service, number)
        finally:
            self._enqueued.discard(number)
        self.service.wakeups.sound(Wakeup.AGENDA)

    def _enqueue_what_is_due(self, service: Service) -> None:
        # Only a few at a time, so that urgent work never finds a long queue before it.
        most = 2 * service.configuration.service.reconcilers
        busy = set(self._enqueued)
        with read_session(service.database) as session:
            ripe = [number for number in due(session, 2 * most) if number not in busy]
        for number in ripe[: most - len(busy)]:
            self._enqueued.add(number)
            try:
                DBOS.enqueue_workflow(RECONCILES, self._reconciling, number)
            except Exception:
                self._enqueued.discard(number)
                raise
        if self._enqueued:
            DBOS.wake_queue(RECONCILES)

    def _send_jobs(self, service: Service) -> None:
        for ticket, reason in list(self._dropped.items()):
            self.worker.api.close(ticket, JobOutcome("failed", reason=reason))
            del self._dropped[ticket]
        with read_session(service.database) as session:
            dispatches = next_to_send(session, local=True)
        for dispatch in dispatches:
            with SetEnqueueOptions(priority=queues.rank(dispatch)):
                DBOS.enqueue_workflow(LOCAL, self._working, dispatch.id, dispatch.token)
            with service.database.begin() as session:
                session.get_one(DispatchRow, dispatch.id).sent = True
        if dispatches:
            DBOS.wake_queue(LOCAL)

    def start(self) -> None:
        service = self.service
        self._post = RemoteQueue.open(service)
        queues.configure(_control_database(service), "coordinator")
        sizes = {RECONCILES: service.configuration.service.reconcilers, LOCAL: 1, SCHEDULES: 1}
        DBOS.listen_queues(list(sizes))
        DBOS.launch()
        for name, size in sizes.items():
            DBOS.register_queue(
                name,
                worker_concurrency=size,
                # Whoever enqueues also wakes the queue, so polling only finds a freed place.
                polling_interval_sec=2 if name == SCHEDULES else 0.5,
                on_conflict="always_update",
            )
        self._apply_schedules()
        with service.database.begin() as session:
            # Sending twice does no harm, and the queues' own file may not have been restored.
            ours = (
                update(DispatchRow).filter_by(queue=LOCAL).where(DispatchRow.state.in_(OPEN_STATES))
            )
            session.execute(ours.values(state=DispatchState.WAITING, sent=False))
        own = [
            PeriodicTask("agenda", self._enqueue_what_is_due, 0.5, Wakeup.AGENDA),
            PeriodicTask("local jobs", self._send_jobs, 1, Wakeup.DISPATCH),
            PeriodicTask("prune", lambda _: queues.prune(), 300),
            *(self._post.chores() if self._post else ()),
        ]
        if self._premises.machine.devices:
            own.append(PeriodicTask("local cards", self._report_health, HEALTH_SECONDS))
        for chore in (*own, *periodic_tasks(service.configuration)):
            thread = threading.Thread(target=keep_doing, args=(service, chore), daemon=True)
            self._threads.append(thread)
            thread.start()

    def _apply_schedules(self) -> None:
        for stored in DBOS.list_schedules():
            if stored["schedule_name"] not in self._schedules:
                DBOS.delete_schedule(stored["schedule_name"])
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": name,
                    "workflow_fn": self._scheduled,
                    "schedule": schedule.cron,
                    "context": name,
                    "queue_name": SCHEDULES,
                }
                for name, schedule in self._schedules.items()
            ]
        )

    def stop(self, interrupt: DeferredInterrupt) -> None:
        """Start nothing new, and let what is running finish, unless an interrupt comes."""
        _log.info("draining")
        seconds = self.service.configuration.service.drain_seconds
        self.service.wakeups.close()
        self.worker.drain(seconds, interrupt)
        interrupt.sleep(seconds, until=lambda: not any(t.is_alive() for t in self._threads))
        waiting = int(seconds) if self._enqueued and not interrupt.received else 0
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=waiting)
        if self._post:
            self._post.close()


@contextmanager
def running_coordinator(service: Service, runner_host: RunnerHost) -> Iterator[Coordinator]:
    coordinator = Coordinator(service, runner_host)
    try:
        with deferred_interrupts():
            coordinator.start()
        yield coordinator
    finally:
        with suppress(KeyboardInterrupt), deferred_interrupts() as second:
            coordinator.stop(second)
