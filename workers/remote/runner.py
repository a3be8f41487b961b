"""`triage runner`'s main loop: register with the service, and take jobs until told to stop."""

import logging
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from dbos import DBOS

from triage.analysis.jobs.protocol import Registration, RegistrationReply, Unreachable
from triage.base.errors import InputError, ServiceError, TriageError
from triage.base.home import create_home
from triage.base.interrupts import DeferredInterrupt, deferred_interrupts
from triage.base.locks import file_lock
from workers import queues
from workers.job_worker import JobWorker
from workers.remote.api_client import HttpRunnerApi
from workers.remote.clones import CloneCache
from workers.runner_host import RunnerHost

POLL_SECONDS = 0.2
HEALTH_SECONDS = 15
# How long a runner takes no job after one of its cards has fallen sick.
REST_SECONDS = 30
_log = logging.getLogger(__name__)


@contextmanager
def reserve_name(home: Path, chosen: str | None) -> Iterator[str]:
    """Lock and yield a runner's name: the chosen one, or the first free of HOST, HOST-2..."""
    host = re.sub(r"[^\w.-]", "-", socket.gethostname(), flags=re.ASCII)[:80]
    host = "host" if host.lower() in ("", "local") else host
    create_home(home)
    for number in count(1):
        name = chosen or (host if number == 1 else f"{host}-{number}")
        with file_lock(home / "locks" / f"runner-{name}", wait=False) as locked:
            if locked:
                yield name
                return
        if chosen:
            raise InputError(f"{name} is already running; give this one a --name")


class RemoteRunner:
    """A runner process: it takes attempts' numbers from its DBOS queue, and claims them by HTTP."""

    def __init__(self, name: str, home: Path, runner_host: RunnerHost, api: HttpRunnerApi) -> None:
        self._host, self._api, process = runner_host, api, secrets.token_hex(8)
        most = runner_host.configuration.runner.source_cache_gib * 2**30
        self._clones = CloneCache(
            home / "sources", f"{api.url}/source", most, lambda call: self._worker.retry(call)
        )
        self._worker: JobWorker = JobWorker(
            name, home, api, self._clones.source_of, runner_host, process
        )
        self._worker.on_unhealthy_device = self._report_unhealthy_device
        self._registration = Registration(name, process, runner_host.machine, runner_host.cards())
        self._stopping, self._rest_until = threading.Event(), 0.0
        self._reachable, self._registered = True, threading.Event()
        self._jobs_database = ""
        self._obstacle: str | None = None

    def run(self, jobs_database: str) -> None:
        """Take jobs until KeyboardInterrupt, after which the running job may finish."""
        self._jobs_database = jobs_database
        # Register as absent, only to learn the queue's name. If every failed start counted as a
        # return, the service would never move this runner's work.
        absent = replace(self._registration, first=True, leaving=True)
        reply = self._worker.retry(lambda: self._api.register(absent))
        try:
            with deferred_interrupts() as interrupt:
                self._listen(jobs_database, reply.queue)
                if self._registration.cards:
                    threading.Thread(target=self._watch_cards, daemon=True).start()
                while not interrupt.received:
                    reply = self._register() or reply
                    interrupt.sleep(reply.seconds)
        finally:
            # A second signal cuts the wait short.
            with suppress(KeyboardInterrupt), deferred_interrupts() as second:
                self._shut_down(second)

    def _listen(self, url: str, queue: str) -> None:
        # The second argument once held the token. It stays, for the rows of earlier releases.
        @DBOS.workflow(name="job")
        def job(dispatch: int, _: str) -> None:
            self._run_job(int(dispatch))
            if not self._stopping.is_set():
                queues.poll_soon(queue)

        if obstacle := queues.why_unusable(url):
            raise ServiceError(obstacle)
        # A new id for each process: the service, not DBOS, gives a dead one's job out again.
        # Other runners can read it, so it is not the registration's `process`.
        queues.configure(url, f"{self._registration.name}-{secrets.token_hex(8)}", migrate=False)
        DBOS.listen_queues([queue])
        try:
            DBOS.launch()
            queues.register(queue, 1, POLL_SECONDS)
        except Exception as error:
            raise ServiceError(queues.describe_error(error)) from None
        _log.info("taking jobs", extra={"runner": self._registration.name, "queue": queue})

    def _run_job(self, dispatch: int) -> None:
        # Its first registration ends whatever job is held under its name.
        while not self._registered.wait(POLL_SECONDS):
            if self._stopping.is_set():
                return
        try:
            self._worker.run_job(dispatch)
        except Exception:
            _log.exception("a job was dropped", extra={"dispatch": dispatch})
        finally:
            self._clones.release()
        # Its one place in the queue stays taken, so that jobs go to healthy runners.
        while self._must_rest() and not self._stopping.wait(1):
            pass

    def _must_rest(self) -> bool:
        sick = [bool(card.sick) for card in self._registration.cards]
        return any(sick) and (all(sick) or time.monotonic() < self._rest_until)

    def _report_unhealthy_device(self) -> None:
        self._rest_until = time.monotonic() + REST_SECONDS
        self._check_cards()
        self._register()

    def _check_cards(self) -> None:
        cards = self._host.cards()
        self._registration = replace(self._registration, cards=cards)

    def _watch_cards(self) -> None:
        """Check the cards in a thread of its own, so that a hung tool delays no heartbeat."""
        while not self._stopping.wait(HEALTH_SECONDS):
            self._check_cards()

    def _can_use_queue(self) -> bool:
        before, self._obstacle = self._obstacle, queues.why_unusable(self._jobs_database)
        if self._obstacle and self._obstacle != before:
            _log.warning("not registering with the service: %s", self._obstacle)
        elif before and not self._obstacle:
            _log.info("the jobs database is back")
        return self._obstacle is None

    def _register(self) -> RegistrationReply | None:
        """Send a heartbeat, unless the queue is out of reach: the service then moves the work."""
        first, leaving = not self._registered.is_set(), self._stopping.is_set()
        if (first and leaving) or not (leaving or self._can_use_queue()):
            return None
        try:
            reply = self._api.register(replace(self._registration, first=first, leaving=leaving))
            self._registered.set()
        except Unreachable as error:
            if self._reachable:
                _log.warning("%s", error)
            reply = None
        self._reachable = reply is not None
        return reply

    def _shut_down(self, interrupt: DeferredInterrupt) -> None:
        _log.info("draining")
        self._stopping.set()
        with suppress(TriageError):
            self._register()
        self._worker.drain(self._host.configuration.runner.drain_seconds, interrupt)
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=2)
        self._api.close()
