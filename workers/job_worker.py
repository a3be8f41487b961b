"""Run one job at a time: claim it, report as it goes, and stop when told to."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy.exc import OperationalError

from triage.analysis.jobs.protocol import (
    FinishedTrial,
    JobClaim,
    JobOutcome,
    JobPayload,
    JobToken,
    RunnerApi,
    Unreachable,
)
from triage.analysis.jobs.spec import (
    BudgetSpent,
    Executor,
    Interrupted,
    JobSpec,
    TrialSink,
    UnhealthyDevice,
)
from triage.analysis.jobs.survey import Survey
from triage.analysis.jobs.trials import Trial, Verdict
from triage.base.codec import dump
from triage.base.errors import TriageError
from triage.base.git import Repository
from triage.base.interrupts import DeferredInterrupt
from workers.runner import JobRunner, local_runner
from workers.runner_host import RunnerHost

HEARTBEAT_SECONDS = 1.0
RETRY_SECONDS = 1.0
_OUTAGES = (Unreachable, OperationalError)
_log = logging.getLogger(__name__)
T = TypeVar("T")


class ExecutorCache:
    """Keeps a JobRunner, with its checkouts and preloaded processes, while the source is the same.

    Without a `runner_host`, each job is run as it is given.
    """

    def __init__(self, home: Path, runner_host: RunnerHost | None = None) -> None:
        self._home, self._host, self._open = home, runner_host, ExitStack()
        self.runner: JobRunner | None = None
        self._stop = threading.Event()

    def __call__(self, source: Repository) -> Executor:
        host = self._host

        def execute(spec: JobSpec, sink: TrialSink) -> Any:
            self._stop.clear()
            if host and spec.experiment == Survey.__name__:
                return dump(host.survey(spec.workplace.image, self._stop, spec.workplace.family))
            return self._runner_for(source)(
                host.adapt_job(spec, self._stop) if host else spec, sink
            )

        return execute

    def interrupt(self) -> None:
        """Stop the running job, from any thread. It has no effect on one that has not begun."""
        self._stop.set()
        if runner := self.runner:
            runner.interrupt()

    def _runner_for(self, source: Repository) -> JobRunner:
        if self.runner is None or self.runner.source != source:
            self.close()
            host = self._host
            given = (host.host, host.configuration.containers) if host else (None, None)
            self.runner = self._open.enter_context(local_runner(self._home, source, *given))
        return self.runner

    def close(self) -> None:
        self.runner = None
        self._open.close()


class _ApiSink:
    """Sends each finished trial to the service."""

    def __init__(self, worker: "JobWorker", token: JobToken) -> None:
        self.worker, self.token, self.label = worker, token, "starting"
        self.has_run = False

    def working_on(self, label: str) -> None:
        self.label, self.has_run = label, True

    def finished(self, trial: Trial, verdict: Verdict, label: str, output: str) -> None:
        finished = FinishedTrial(trial, verdict, label, output)
        if not self.worker.retry(lambda: self.worker.api.save_trial(self.token, finished)):
            raise Interrupted


class JobWorker:
    """Runs the jobs that a queue hands it, for the local runner, a remote one or a workflow."""

    def __init__(
        self,
        name: str,
        home: Path,
        api: RunnerApi,
        source_of: Callable[[JobToken, JobPayload], Repository],
        runner_host: RunnerHost | None = None,
        process: str = "",
    ) -> None:
        self.name, self.api, self._source_of, self._process = name, api, source_of, process
        self._executors = ExecutorCache(home, runner_host)
        # Called before a job is handed back for a sick card, so that it is not sent here again.
        self.on_unhealthy_device: Callable[[], object] = lambda: None
        self._busy, self._leaving, self._handing_back = threading.Lock(), False, threading.Event()

    def run_job(self, dispatch: int) -> None:
        """Claim an attempt, run it and report its outcome. One left unclaimed is queued again."""
        claim = JobClaim(dispatch, self.name, self._process)
        # If shutdown cuts a report off, the service notices the missing heartbeats.
        with self._busy, suppress(Interrupted):
            if self._leaving or not (job := self.retry(lambda: self.api.claim(claim))):
                return
            try:
                outcome = self._execute(job.token, job.payload)
                self.retry(lambda: self.api.finish(job.token, outcome))
            except Interrupted:
                raise
            except Exception as error:
                failure = JobOutcome("failed", reason=self._describe(error, dispatch))
                self.retry(lambda: self.api.finish(job.token, failure))

    def retry(self, call: Callable[[], T]) -> T:
        """Repeat a call through an outage of the service. Raises Interrupted on shutdown."""
        warned = False
        while True:
            try:
                return call()
            except _OUTAGES as error:
                if not warned:
                    _log.warning("waiting for the service: %s", error)
                warned = True
            if self._handing_back.wait(RETRY_SECONDS):
                raise Interrupted

    def _execute(self, token: JobToken, payload: JobPayload) -> JobOutcome:
        sink, over = _ApiSink(self, token), threading.Event()
        heartbeats = threading.Thread(target=self._send_heartbeats, args=(sink, over), daemon=True)
        heartbeats.start()
        try:
            execute = self._executors(self._source_of(token, payload))
            return JobOutcome("answered", execute(payload.spec, sink))
        except BudgetSpent:
            return JobOutcome("out-of-time")
        except Interrupted:
            return JobOutcome("withdrawn", reason=f"{self.name} was told to stop")
        except UnhealthyDevice as error:
            with suppress(TriageError, OperationalError):
                self.on_unhealthy_device()
            reason = f"on {self.name}, {error}"
            return JobOutcome("sickened" if sink.has_run else "withdrawn", reason=reason)
        finally:
            over.set()
            heartbeats.join()

    def _describe(self, error: Exception, dispatch: int) -> str:
        if isinstance(error, TriageError):
            return str(error)
        _log.error("a job failed", exc_info=error, extra={"dispatch": dispatch})
        return f"{self.name} met an unexpected {type(error).__name__}"

    def _send_heartbeats(self, sink: _ApiSink, over: threading.Event) -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            try:
                wanted = self.api.heartbeat(sink.token, sink.label)
            except Exception as error:
                # The service may be restarting, and the test can go on meanwhile.
                _log.debug("a heartbeat was not taken: %s", error)
                wanted = True
            if self._handing_back.is_set() or not wanted:
                self._executors.interrupt()

    def drain(self, seconds: float, interrupt: DeferredInterrupt | None = None) -> None:
        """Take no more jobs. The running one is handed back after that long, or on an interrupt."""
        self._leaving = True
        (interrupt or DeferredInterrupt()).sleep(seconds, until=lambda: not self._busy.locked())
        self._handing_back.set()
        with self._busy:
            self._executors.close()
