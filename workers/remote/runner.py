"""Announce this machine to the service, and take tickets from its queue until told to stop."""

import fcntl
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

from triage.analysis.jobs.protocol import JobToken, Registration, RegistrationReply, Unreachable
from triage.base.errors import InputError, ServiceError, TriageError
from triage.base.home import create_home
from triage.base.interrupts import DeferredInterrupt, deferred_interrupts
from workers import queues
from workers.job_worker import JobWorker
from workers.remote.api_client import HttpRunnerApi
from workers.remote.clones import CloneCache
from workers.runner_host import RunnerHost

POLL_SECONDS = 0.2
HEALTH_SECONDS = 15
# With a card that has fallen sick and others that have not, it leaves the queue alone this long.
REST_SECONDS = 30
_log = logging.getLogger(__name__)


@contextmanager
def reserve_name(home: Path, chosen: str | None) -> Iterator[str]:
    """Runners that share a home and choose no name are HOST, HOST-2 and so on."""
    host = re.sub(r"[^\w.-]", "-", socket.gethostname(), flags=re.ASCII)[:80]
    host = "host" if host.lower() in ("", "local") else host
    create_home(home)
    (home / "locks").mkdir(exist_ok=True)
    for number in count(1):
        name = chosen or (host if number == 1 else f"{host}-{number}")
        with (home / "locks" / f"runner-{name}").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if chosen:
                    raise InputError(f"{name} is already running; give this one a --name") from None
                continue
            yield name
            return


class RemoteRunner:
    def __init__(self, name: str, home: Path, runner_host: RunnerHost, api: HttpRunnerApi) -> None:
        self._premises, self._api = runner_host, api
        most = runner_host.configuration.runner.source_cache_gib * 2**30
        self._clones = CloneCache(
            home / "sources", f"{api.url}/source", most, lambda call: self._worker.retry(call)
        )
        self._worker: JobWorker = JobWorker(name, home, api, self._clones.source_of, runner_host)
        self._worker.on_sickness = self._fell_sick
        self._registration = Registration(
            name, secrets.token_hex(8), runner_host.machine, runner_host.cards()
        )
        self._stopping, self._rest_until = threading.Event(), 0.0
        self._heard, self._welcomed = True, threading.Event()
        self._jobs_database = ""
        self._obstacle: str | None = None

    def run(self, jobs_database: str) -> None:
        """Until KeyboardInterrupt, after which the running job may finish."""
        self._jobs_database = jobs_database
        # It learns its queue as one that is away. Were it counted as back at each failed start,
        # its work would never move.
        asking = replace(self._registration, first=True, leaving=True)
        welcome = self._worker.retry(lambda: self._api.greet(asking))
        try:
            with deferred_interrupts() as interrupt:
                self._listen(jobs_database, welcome.queue)
                if self._registration.cards:
                    threading.Thread(target=self._watch_cards, daemon=True).start()
                while not interrupt.received:
                    welcome = self._greet() or welcome
                    interrupt.sleep(welcome.seconds)
        finally:
            # A second signal cuts the wait short.
            with suppress(KeyboardInterrupt), deferred_interrupts() as second:
                self._leave(second)

    def _listen(self, url: str, queue: str) -> None:
        @DBOS.workflow(name="job")
        def working(dispatch: int, token: str) -> None:
            self._work_on(JobToken(int(dispatch), str(token)))
            # By then this workflow has ended, and there is room for the next.
            threading.Timer(0.02, self._look_for_more, [queue]).start()

        if obstacle := queues.why_unusable(url):
            raise ServiceError(obstacle)
        # A new id for each process: the service, not DBOS, gives a dead one's job out again.
        queues.configure(
            url, f"{self._registration.name}-{self._registration.process}", migrate=False
        )
        DBOS.listen_queues([queue])
        try:
            DBOS.launch()
            DBOS.register_queue(
                queue,
                worker_concurrency=1,
                polling_interval_sec=POLL_SECONDS,
                on_conflict="always_update",
            )
        except Exception as error:
            raise ServiceError(queues.describe_error(error)) from None
        _log.info("taking jobs", extra={"runner": self._registration.name, "queue": queue})

    def _look_for_more(self, queue: str) -> None:
        if not self._stopping.is_set():
            DBOS.wake_queue(queue)

    def _work_on(self, ticket: JobToken) -> None:
        # Its first greeting ends whatever job is held under its name.
        while not self._welcomed.wait(POLL_SECONDS):
            if self._stopping.is_set():
                return
        try:
            self._worker.run_job(ticket)
        except Exception:
            _log.exception("a job was dropped", extra={"dispatch": ticket.dispatch})
        finally:
            self._clones.release()
        # Its one place in the queue stays taken, so that tickets go to runners that are well.
        while self._must_rest() and not self._stopping.wait(1):
            pass

    def _must_rest(self) -> bool:
        sick = [bool(card.sick) for card in self._registration.cards]
        return any(sick) and (all(sick) or time.monotonic() < self._rest_until)

    def _fell_sick(self) -> None:
        self._rest_until = time.monotonic() + REST_SECONDS
        self._check_cards()
        self._greet()

    def _check_cards(self) -> None:
        cards = self._premises.cards()
        self._registration = replace(self._registration, cards=cards)

    def _watch_cards(self) -> None:
        """Apart from the greetings, which a tool that hangs must not hold up."""
        while not self._stopping.wait(HEALTH_SECONDS):
            self._check_cards()

    def _can_take_tickets(self) -> bool:
        before, self._obstacle = self._obstacle, queues.why_unusable(self._jobs_database)
        if self._obstacle and self._obstacle != before:
            _log.warning("not greeting the service: %s", self._obstacle)
        elif before and not self._obstacle:
            _log.info("the jobs database is back")
        return self._obstacle is None

    def _greet(self) -> RegistrationReply | None:
        """Silent while it cannot take tickets, so that the service moves its work."""
        first, leaving = not self._welcomed.is_set(), self._stopping.is_set()
        if (first and leaving) or not (leaving or self._can_take_tickets()):
            return None
        try:
            welcome = self._api.greet(replace(self._registration, first=first, leaving=leaving))
            self._welcomed.set()
        except Unreachable as error:
            if self._heard:
                _log.warning("%s", error)
            welcome = None
        self._heard = welcome is not None
        return welcome

    def _leave(self, interrupt: DeferredInterrupt) -> None:
        _log.info("draining")
        self._stopping.set()
        with suppress(TriageError):
            self._greet()
        self._worker.drain(self._premises.configuration.runner.drain_seconds, interrupt)
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=2)
        self._api.disconnect()
