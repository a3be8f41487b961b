"""Work on one ticket at a time: claim it, report as the job goes, and stop when told to."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from triage.errors import TriageError
from triage.fleet.orders import Desk, Ending, Finished, Orders, Ticket
from triage.git import Repository
from triage.jobs.spec import BudgetSpent, Interrupted, SickDevice
from triage.jobs.trials import Trial, Verdict
from workers.runner import Runner, local_runner

BEAT_SECONDS = 1.0
_log = logging.getLogger(__name__)


class Workbench:
    """Keeps a Runner, with its checkouts and preloaded processes, while the source is the same."""

    def __init__(self, home: Path) -> None:
        self._home, self._open = home, ExitStack()
        self.runner: Runner | None = None

    def __call__(self, source: Repository) -> Runner:
        if self.runner is None or self.runner.source != source:
            self.close()
            self.runner = self._open.enter_context(local_runner(self._home, source))
        return self.runner

    def close(self) -> None:
        self.runner = None
        self._open.close()


class _Reporter:
    def __init__(self, desk: Desk, ticket: Ticket) -> None:
        self.desk, self.ticket, self.label = desk, ticket, "starting"

    def working_on(self, label: str) -> None:
        self.label = label

    def finished(self, trial: Trial, verdict: Verdict, label: str, output: str) -> None:
        if not self.desk.keep(self.ticket, Finished(trial, verdict, label, output)):
            raise Interrupted


class Shift:
    def __init__(
        self, name: str, home: Path, desk: Desk, source_of: Callable[[Ticket, Orders], Repository]
    ) -> None:
        self.name, self.desk, self._source_of = name, desk, source_of
        self._workbench = Workbench(home)
        self._busy, self._leaving, self._handing_back = threading.Lock(), False, False

    def work_on(self, ticket: Ticket) -> None:
        with self._busy:
            if self._leaving:
                self.desk.close(ticket, Ending("withdrawn", reason=f"{self.name} is stopping"))
            elif orders := self.desk.claim(ticket, self.name):
                self.desk.close(ticket, self._ending(ticket, orders))

    def _ending(self, ticket: Ticket, orders: Orders) -> Ending:
        reporter, over = _Reporter(self.desk, ticket), threading.Event()
        heart = threading.Thread(target=self._beat, args=(reporter, over), daemon=True)
        heart.start()
        try:
            runner = self._workbench(self._source_of(ticket, orders))
            return Ending("answered", runner(orders.spec, reporter))
        except BudgetSpent:
            return Ending("out-of-time")
        except Interrupted:
            return Ending("withdrawn", reason=f"{self.name} was told to stop")
        except SickDevice as error:
            return Ending("withdrawn", reason=str(error))
        except TriageError as error:
            return Ending("failed", reason=str(error))
        except Exception as error:
            _log.exception("a job failed", extra={"dispatch": ticket.dispatch})
            return Ending("failed", reason=f"{self.name} met an unexpected {type(error).__name__}")
        finally:
            over.set()
            heart.join()

    def _beat(self, reporter: _Reporter, over: threading.Event) -> None:
        while not over.wait(BEAT_SECONDS):
            try:
                wanted = self.desk.beat(reporter.ticket, reporter.label)
            except Exception as error:
                # The service may be restarting, and the test can go on meanwhile.
                _log.warning("a heartbeat was not taken: %s", error)
                wanted = True
            if (self._handing_back or not wanted) and (runner := self._workbench.runner):
                runner.interrupt()

    def drain(self, seconds: float) -> None:
        """Take no more jobs. The running one gets that long, and is then handed back."""
        self._leaving = True
        if self._busy.acquire(timeout=seconds):
            self._busy.release()
        self._handing_back = True
        with self._busy:
            self._workbench.close()
