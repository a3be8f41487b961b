"""The service's engine: DBOS queues the work and keeps the schedules; our tables say what is due.

Work is enqueued when the transaction that stores it commits. Periodic tasks enqueue whatever is due
and DBOS does not hold. That covers crashes, upgrades and other processes' writes, and lets a wait
of days be only a row.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from dbos import DBOS

from triage.analysis.jobs.machines import LOCAL
from triage.base.interrupts import DeferredInterrupt, deferred_interrupts
from triage.service.fleet.git_server import job_source
from triage.service.fleet.maintenance import heartbeat_seconds
from triage.service.fleet.runner_api import DatabaseRunnerApi
from triage.service.runtime.errors import log_error
from triage.service.runtime.state import Service
from triage.service.scheduler.reconciler import reconcile_while_due
from triage.service.scheduler.tasks import PeriodicTask, periodic_tasks
from triage.service.sweeps.tasks import on_schedule, schedules_in
from triage.store.database import read_session
from triage.store.tables.agenda import AgendaRow, due_entries
from triage.store.tables.runners import store_runner
from triage.store.wakeups import Wakeup
from workers import queues
from workers.job_queues import JobQueues, open_remote_queues
from workers.job_worker import JobWorker
from workers.runner_host import RunnerHost

RECONCILES, SCHEDULES = "reconciles", "schedules"
CATCH_UP_SECONDS, CATCH_UP_BATCH = 1, 100
HEALTH_SECONDS = 60
_log = logging.getLogger(__name__)


class Coordinator:
    """Runs reconciles, local jobs and schedules as DBOS workflows, and the periodic tasks."""

    def __init__(self, service: Service, host: RunnerHost) -> None:
        self._service, self._host = service, host
        home, api = service.settings.home, DatabaseRunnerApi(service.database)
        self._worker = JobWorker(LOCAL, home, api, lambda _, job: job_source(service, job), host)
        self._worker.on_unhealthy_device = lambda: self._report_health(service)
        self._remote = open_remote_queues(service)
        self._url = queues.control_database(service.settings)
        self._control = JobQueues(self._url, local=True)
        self._crons = schedules_in(service.configuration)
        # Each scheduled repository, by the name under which DBOS stores its schedule.
        self._schedules = {f"sweep of {repository}": repository for repository in self._crons}
        self._task_threads: list[threading.Thread] = []
        # The ids of the workflows that are in their step.
        self._running: set[str | None] = set()

        # Each workflow is one step that may be repeated, so an upgrade strands none of them.
        @DBOS.workflow(name="reconcile")
        def reconcile(number: int) -> None:
            self._step(lambda: reconcile_while_due(service, number))
            queues.poll_soon(RECONCILES)

        # The second argument once held the token. It stays, for the rows of earlier releases.
        @DBOS.workflow(name="job")
        def job(dispatch: int, _: str) -> None:
            self._step(lambda: self._worker.run_job(dispatch))
            queues.poll_soon(LOCAL)

        @DBOS.workflow(name="schedule")
        def schedule(_: datetime, name: Any) -> None:
            if name in self._schedules:
                self._step(lambda: on_schedule(service, self._schedules[name]))

        self._schedule_workflow = schedule

    def _own_tasks(self) -> Iterator[PeriodicTask]:
        """Yield the tasks that look after the queues. Operators know their names from /metrics."""
        yield PeriodicTask("agenda", self._enqueue_due_reconciles, CATCH_UP_SECONDS / 2)
        yield PeriodicTask("local jobs", self._control.enqueue_missing, CATCH_UP_SECONDS)
        yield PeriodicTask("stuck work", lambda _: self._control.cancel_stuck(self._running), 30)
        yield PeriodicTask("prune", lambda _: self._control.prune(), 300)
        if self._host.machine.devices:
            yield PeriodicTask("local cards", self._report_health, HEALTH_SECONDS)
        if remote := self._remote:
            seconds = heartbeat_seconds(self._service.configuration.fleet)
            yield PeriodicTask("tickets", remote.enqueue_missing, CATCH_UP_SECONDS)
            yield PeriodicTask("lost tickets", remote.cancel_abandoned, seconds)
            yield PeriodicTask("old tickets", lambda _: remote.prune(), 300)

    def _step(self, action: Callable[[], None]) -> None:
        def step() -> None:
            self._running.add(workflow := DBOS.workflow_id)
            try:
                with _logging_errors():
                    action()
            finally:
                self._running.discard(workflow)

        DBOS.run_step({"name": "step"}, step)

    def _enqueue_committed(self, wakeup: Wakeup, row: Any) -> None:
        with _logging_errors():
            if wakeup == Wakeup.AGENDA:
                self._enqueue_reconcile(row)
            elif wakeup == Wakeup.DISPATCH:
                for database in filter(None, (self._control, self._remote)):
                    database.enqueue_job(row)
                DBOS.wake_queue(LOCAL)

    def _enqueue_reconcile(self, entry: AgendaRow) -> None:
        number = entry.investigation_id
        rank = queues.rank(entry.priority, number)
        self._control.enqueue(RECONCILES, _key_of(entry), "reconcile", number, rank=rank)
        DBOS.wake_queue(RECONCILES)

    def _enqueue_due_reconciles(self, service: Service) -> None:
        with read_session(service.database) as session:
            due = due_entries(session, most=CATCH_UP_BATCH)
        if not due:
            return
        held = {each.deduplication_id for each in self._control.unfinished("reconcile")}
        for entry in due:
            if _key_of(entry) not in held:
                self._enqueue_reconcile(entry)

    def _report_health(self, service: Service) -> None:
        cards = self._host.cards()
        with service.database.begin() as session:
            store_runner(session, LOCAL, LOCAL, self._host.machine, cards)

    def start(self) -> None:
        """Launch DBOS, which also takes up the workflows that an earlier process left."""
        reconcilers = self._service.configuration.service.reconcilers
        sizes = {RECONCILES: reconcilers, LOCAL: 1, SCHEDULES: 1}
        queues.configure(self._url, "coordinator")
        DBOS.listen_queues(list(sizes))
        DBOS.launch()
        for name, size in sizes.items():
            # Whoever enqueues also wakes the queue, but DBOS's own timers do not.
            queues.register(name, size, 2 if name == SCHEDULES else 0.5)
        self._apply_schedules()
        self._service.wakeups.listener = self._enqueue_committed
        for task in (*self._own_tasks(), *periodic_tasks(self._service.configuration)):
            thread = threading.Thread(target=task.repeat, args=(self._service,), daemon=True)
            self._task_threads.append(thread)
            thread.start()

    def _apply_schedules(self) -> None:
        for stored in DBOS.list_schedules():
            if stored["schedule_name"] not in self._schedules:
                DBOS.delete_schedule(stored["schedule_name"])
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": name,
                    "workflow_fn": self._schedule_workflow,
                    "schedule": self._crons[repository],
                    "context": name,
                    "queue_name": SCHEDULES,
                }
                for name, repository in self._schedules.items()
            ]
        )

    def _is_idle(self) -> bool:
        return not (self._running or any(thread.is_alive() for thread in self._task_threads))

    def stop(self, interrupt: DeferredInterrupt) -> None:
        """Start nothing new, and let what is running finish, unless an interrupt comes."""
        _log.info("draining")
        seconds = self._service.configuration.service.drain_seconds
        self._service.wakeups.close()
        self._worker.drain(seconds, interrupt)
        interrupt.sleep(seconds, until=self._is_idle)
        DBOS.destroy(destroy_registry=True)
        for database in filter(None, (self._control, self._remote)):
            database.close()


def _key_of(entry: AgendaRow) -> str:
    """Return a reconcile's key. It has the priority, since DBOS ignores a duplicate's."""
    return f"{entry.investigation_id}:{entry.priority}"


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Our tables still say what is due, so a periodic task will enqueue it again.
        log_error(error)


@contextmanager
def running_coordinator(service: Service, host: RunnerHost) -> Iterator[None]:
    """Run the coordinator for the block, and drain it afterwards."""
    coordinator = Coordinator(service, host)
    try:
        with deferred_interrupts():
            coordinator.start()
        yield
    finally:
        with suppress(KeyboardInterrupt), deferred_interrupts() as second:
            coordinator.stop(second)
