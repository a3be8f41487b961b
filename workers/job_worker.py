"""Work on one ticket at a time: claim it, report as the job goes, and stop when told to."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy.exc import OperationalError

from triage.analysis.jobs.protocol import (
    FinishedTrial,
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

BEAT_SECONDS = 1.0
RETRY_SECONDS = 1.0
_OUTAGES = (Unreachable, OperationalError)
_log = logging.getLogger(__name__)
T = TypeVar("T")


class ExecutorCache:
    """Keeps a Runner, with its checkouts and preloaded processes, while the source is the same.

    Without `premises`, each job is done as it is given.
    """

    def __init__(self, home: Path, runner_host: RunnerHost | None = None) -> None:
        self._home, self._premises, self._open = home, runner_host, ExitStack()
        self.runner: JobRunner | None = None
        self._stop = threading.Event()

    def __call__(self, source: Repository) -> Executor:
        own = self._premises

        def execute(spec: JobSpec, sink: TrialSink) -> Any:
            self._stop.clear()
            if own and spec.experiment == Survey.__name__:
                return dump(own.survey(spec.workplace.image, self._stop, spec.workplace.family))
            return self._runner_for(source)(own.adapt_job(spec, self._stop) if own else spec, sink)

        return execute

    def interrupt(self) -> None:
        """From any thread. It has no effect on a job that has not begun."""
        self._stop.set()
        if runner := self.runner:
            runner.interrupt()

    def _runner_for(self, source: Repository) -> JobRunner:
        if self.runner is None or self.runner.source != source:
            self.close()
            own = self._premises
            given = (own.host, own.configuration.containers) if own else (None, None)
            self.runner = self._open.enter_context(local_runner(self._home, source, *given))
        return self.runner

    def close(self) -> None:
        self.runner = None
        self._open.close()


class _Reporter:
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
    def __init__(
        self,
        name: str,
        home: Path,
        api: RunnerApi,
        source_of: Callable[[JobToken, JobPayload], Repository],
        runner_host: RunnerHost | None = None,
    ) -> None:
        self.name, self.api, self._source_of = name, api, source_of
        self._executors = ExecutorCache(home, runner_host)
        # Called before a job is handed back for a sick card, so that it is not sent here again.
        self.on_sickness: Callable[[], object] = lambda: None
        self._busy, self._leaving, self._handing_back = threading.Lock(), False, threading.Event()

    def run_job(self, token: JobToken) -> None:
        # What cannot be said before we leave, the service finds out from our silence.
        with self._busy, suppress(Interrupted):
            if self._leaving:
                outcome = JobOutcome("withdrawn", reason=f"{self.name} is stopping")
            elif orders := self.retry(lambda: self.api.claim(token, self.name)):
                outcome = self._ending(token, orders)
            else:
                return
            try:
                self.retry(lambda: self.api.close(token, outcome))
            except TriageError as error:
                refused = JobOutcome("failed", reason=str(error))
                self.retry(lambda: self.api.close(token, refused))

    def retry(self, call: Callable[[], T]) -> T:
        """Through a restart of the service or its database. Raises Interrupted if we must go."""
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

    def _ending(self, token: JobToken, orders: JobPayload) -> JobOutcome:
        reporter, over = _Reporter(self, token), threading.Event()
        heart = threading.Thread(target=self._beat, args=(reporter, over), daemon=True)
        heart.start()
        try:
            execute = self._executors(self._source_of(token, orders))
            return JobOutcome("answered", execute(orders.spec, reporter))
        except BudgetSpent:
            return JobOutcome("out-of-time")
        except Interrupted:
            return JobOutcome("withdrawn", reason=f"{self.name} was told to stop")
        except UnhealthyDevice as error:
            with suppress(TriageError, OperationalError):
                self.on_sickness()
            reason = f"on {self.name}, {error}"
            return JobOutcome("sickened" if reporter.has_run else "withdrawn", reason=reason)
        except TriageError as error:
            return JobOutcome("failed", reason=str(error))
        except Exception as error:
            _log.exception("a job failed", extra={"dispatch": token.dispatch})
            return JobOutcome(
                "failed", reason=f"{self.name} met an unexpected {type(error).__name__}"
            )
        finally:
            over.set()
            heart.join()

    def _beat(self, reporter: _Reporter, over: threading.Event) -> None:
        while not over.wait(BEAT_SECONDS):
            try:
                wanted = self.api.heartbeat(reporter.token, reporter.label)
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
