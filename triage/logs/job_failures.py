"""Why a test file or a whole job failed, when no failing test accounts for it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.logs.attempts import Attempt, Process, noted
from triage.logs.ledger import Ledger
from triage.logs.lines import Line
from triage.logs.model import FailureKind
from triage.logs.naming import id_from_traceback
from triage.logs.paths import ends_with

MOST_LOOSE = 20

_TIMEOUT = re.compile(
    r"timed out after|Timeout of \d|exceeded the maximum execution time|Command took >"
    r"|(?:code|status):? 124\b|Too long with no output|[Tt]imed out waiting"
)
# A shell adds 128 to a signal's number, and Python's -N arrives as 256 - N. Then Windows' codes.
_SIGNAL = re.compile(
    r"\bSIG[A-Z]{3,4}\b|Segmentation fault|core dumped|Bus error|Illegal instruction|\bKilled\b"
    r"|\bAborted\b|(?:code|status):? (?:-(?:[4-9]|1[01])|13[2-79]|24[5789]|25[02]|-107374\d{4}"
    r"|32212\d{5})\b"
)
_BARE_STATUS = re.compile(r"(?i)exit(?:ed)? (?:with )?(?:code|status)|custom container")
_DIAGNOSTIC = re.compile(
    r"(?i)(?:^|: |\) ?: ?)(?:fatal )?error(?: [A-Z]+\d+)?:|^CMake Error|^fatal:"
)
_CHATTER = re.compile(r"\++ |##\[|\[command\]|PRINTING LOG|Got exit code|shell: |env:|  \w+: ")


def ending_at(line: Line) -> Attempt:
    """A line that says that a process ended badly."""
    text = line.text.removeprefix("##[error]")
    kind: FailureKind | None = None
    if _TIMEOUT.search(text):
        kind = "timeout"
    elif _SIGNAL.search(text):
        kind = "crash"
    return noted(line, kind, text)


class JobFailures:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # Tracebacks that no test owns and that no success has followed.
        self._loose: list[tuple[Attempt, Process]] = []
        self._files: dict[str | None, tuple[Attempt, Process]] = {}
        self._errors: list[tuple[Attempt, Process]] = []
        self._step_has_error = False
        self._saw_job_end = False

    def add_loose(self, attempts: Sequence[Attempt], process: Process) -> None:
        # run_test.py's own traceback only repeats that a file failed.
        self._loose += [
            (attempt, process)
            for attempt in attempts
            if not (
                attempt.raised.frames and ends_with(attempt.raised.frames[-1].file, "run_test.py")
            )
        ]
        del self._loose[:-MOST_LOOSE]

    def went_on(self) -> None:
        """Tests ran to their end, so nothing printed before them was fatal."""
        self._loose.clear()
        self._errors = [error for error in self._errors if error[0].kind == "timeout"]

    def step_began(self) -> None:
        self._step_has_error = False
        self._loose.clear()

    def job_ended(self) -> None:
        self._saw_job_end = True

    def process_failed(
        self, file: str | None, ending: Attempt, process: Process, before: Sequence[Line]
    ) -> None:
        """PyTorch's harness saw a bad exit status, and no test had failed."""
        if ending.kind or file not in self._files:
            earlier = self._files.get(file)
            if not (earlier and earlier[0].kind == ending.kind):
                self._files[file] = self._explain(ending, process, before)
        self._loose.clear()

    def process_passed(self, file: str | None) -> None:
        self._files.pop(file, None)

    def file_failed(self, file: str, ending: Attempt, process: Process) -> None:
        explanation = self._files.pop(file, None) or self._files.pop(None, None)
        if not self._accounts_for(file):
            attempt, process = explanation or self._explain(ending, process, ())
            self._ledger.add(replace(attempt, subject=file), process)
        self._loose.clear()

    def step_failed(self, ending: Attempt, process: Process, before: Sequence[Line]) -> None:
        if ending.kind or not self._step_has_error:
            self._errors.append(self._explain(ending, process, before))
            del self._errors[MOST_LOOSE:-1]
        self._step_has_error = True

    def close(self) -> None:
        ledger = self._ledger
        if self._errors or not self._saw_job_end:
            for file, (attempt, process) in self._files.items():
                if not self._accounts_for(file):
                    ledger.add(replace(attempt, subject=file), process)
        standing = [record for record in ledger.records if not record.flaky]
        timeouts = [error for error in self._errors if error[0].kind == "timeout"]
        if timeouts and not any(record.best.kind == "timeout" for record in standing):
            ledger.add(*timeouts[0])
        elif standing:
            return
        elif self._errors:
            # A step may be allowed to fail, so one that shows a cause outranks an earlier one.
            ledger.add(*max(self._errors, key=lambda error: error[0].kind is not None))
        elif not self._saw_job_end:
            self._enter_loose()

    def _enter_loose(self) -> None:
        """The text ends without a verdict, as a pasted traceback does."""
        for attempt, _ in self._loose:
            attempt.test = id_from_traceback(attempt)
        telling = [entry for entry in self._loose if entry[0].test or entry[0].kind]
        for entry in [entry for entry in telling if entry[0].test] or telling[-1:]:
            self._ledger.add(*entry)

    def _accounts_for(self, file: str | None) -> bool:
        """A failure that stands is already in this file, or in any if the file is unknown."""
        places = (
            (record.test or record.attempts[0].subject or "").partition("::")[0]
            for record in self._ledger.records
            if not record.flaky
        )
        return any(
            file is None or place == file or ends_with(place, f"{file}.py") for place in places
        )

    def _explain(
        self, ending: Attempt, process: Process, before: Sequence[Line]
    ) -> tuple[Attempt, Process]:
        if ending.kind:
            return ending, process
        if raised := [entry for entry in self._loose if entry[0].kind]:
            return raised[-1]
        if not _BARE_STATUS.search(ending.raised.message):
            return ending, process
        said = [line for line in before if not _CHATTER.match(line.text)]
        # A compiler's first error causes the rest.
        telling = next((line for line in said if _DIAGNOSTIC.search(line.text)), None)
        if telling is None and before and said[-1:] == [before[-1]]:
            telling = before[-1]
        if telling is None:
            return ending, process
        return noted(telling, "crash" if _SIGNAL.search(telling.text) else None), process
