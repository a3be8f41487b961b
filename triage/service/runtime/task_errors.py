"""Keep one failing repository, thread or person from holding up the rest of a periodic task."""

import time
from collections.abc import Callable, Iterable

from triage.github.errors import RateLimitError
from triage.service.runtime.errors import log_error, retry_delay
from triage.service.runtime.state import Service
from triage.store.database import read_session
from triage.store.queries.task_errors import clear_errors, error_mark, errors_of
from triage.store.tables.marks import set_mark

LONGEST_PAUSE_SECONDS = 60
# The subject of a rate limit, which holds up all of the task.
_ALL = "GitHub"


class TaskErrors:
    """Runs the actions of one pass of a periodic task, with a backoff for each subject."""

    def __init__(self, service: Service, task: str) -> None:
        self._service, self._task = service, task
        self._failed: set[str] = set()
        with read_session(service.database) as session:
            self._marks = errors_of(session, task)

    def attempt(self, subject: str, action: Callable[[], object]) -> None:
        """Run an action, unless its subject has just failed. That keeps its work in order."""
        names = {self._name(subject), self._name(_ALL)}
        until = max(self._marks.get(name, {}).get("until", 0) for name in names)
        if names & self._failed or until > time.time() or self._service.wakeups.closed:
            return
        earlier = {name: self._marks[name] for name in names if name in self._marks}
        try:
            action()
        except Exception as error:
            self._fail(_ALL if isinstance(error, RateLimitError) else subject, error)
            return
        # An error that the action itself has just noted stays.
        if resolved := [name for name, mark in earlier.items() if self._marks[name] is mark]:
            with self._service.database.begin() as session:
                clear_errors(session, resolved)
            self._marks = {name: self._marks[name] for name in self._marks.keys() - resolved}

    def note(self, subject: str, text: str, **more: float) -> None:
        """Store an error, which shows until the subject's next success."""
        self._marks[self._name(subject)] = value = {"text": text, **more}
        with self._service.database.begin() as session:
            set_mark(session, self._name(subject), value)

    def _fail(self, subject: str, error: Exception) -> None:
        name = self._name(subject)
        self._failed.add(name)
        failures = self._marks.get(name, {}).get("failures", 0) + 1
        pause = retry_delay(error, failures)
        if subject != _ALL:
            pause = min(pause - 1, LONGEST_PAUSE_SECONDS)
        text = log_error(error, chore=self._task, subject=subject)
        self.note(subject, text, failures=failures, until=time.time() + pause)

    def _name(self, subject: str) -> str:
        return error_mark(self._task, subject)


def run_all(
    actions: Iterable[Callable[[], object]],
    deferred: type[Exception] = Exception,
    fatal: tuple[type[Exception], ...] = (RateLimitError,),
) -> None:
    """Run every action before raising the first `deferred` error. A `fatal` one ends it at once."""
    errors = []
    for action in actions:
        try:
            action()
        except fatal:
            raise
        except deferred as error:
            errors.append(error)
    if errors:
        raise errors[0]
