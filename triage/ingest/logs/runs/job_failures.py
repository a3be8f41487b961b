"""Why a test file or a whole job failed, when no failing test accounts for it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.ingest.logs.environment.process import Process
from triage.ingest.logs.exceptions.paths import ends_with
from triage.ingest.logs.exceptions.tracebacks import parse_headline
from triage.ingest.logs.model import FailureKind
from triage.ingest.logs.runs.attempts import Attempt, noted, read_attempt
from triage.ingest.logs.runs.failure_index import FailureIndex
from triage.ingest.logs.runs.node_ids import id_from_traceback
from triage.ingest.logs.text.lines import Line

MOST_LOOSE = 20

_TIMEOUT = re.compile(
    r"has timed out after|Timeout of \d|exceeded the maximum execution time|Command took >"
    r"|(?:code|status):? 124\b|Too long with no output"
)
# A shell adds 128 to a signal's number, and Python's -N arrives as 256 - N. Then Windows' codes.
_SIGNAL = re.compile(
    r"\bSIG[A-Z]{3,4}\b|Segmentation fault|core dumped|Bus error|Illegal instruction|\bKilled\b"
    r"|\bAborted\b|(?:code|status):? (?:-(?:[4-9]|1[01])|13[2-79]|24[5789]|25[02]|-107374\d{4}"
    r"|32212\d{5})\b"
)
_BARE_STATUS = re.compile(r"(?i)exit(?:ed)? (?:with )?(?:code|status)|custom container|failed!$")
_STOPPED = re.compile(r"operation was cancel|received a shutdown signal|lost communication")
# How compilers, linters, installers and PyTorch's benchmark checks say that they failed.
_DIAGNOSTIC = re.compile(
    r"(?:\S.{0,400}?[:)] ?:? )?(?:fatal )?error(?: [A-Z]+\d+)?: |fatal: |CMake Error"
    r"|ERROR: (?!pip's dependency)|Error(?::| response from daemon) |[\w.]+(?:Error|Exception): "
    r"|.{0,200}undefined reference to|>>> (?:Lint for|General linter failure)|\[  FAILED  \] "
    r"|\S+ {2,}(?:FAIL|IMPROVED)\b|.{0,200}(?:command not found|\(core dumped\))"
)
_CHATTER = re.compile(r"\++ |##\[|\[command\]|PRINTING LOG|Got exit code|shell: |env:|  \w+: ")
_ERROR_MARK = re.compile(
    r"^(?:##\[error\]|Error: (?=Process completed|The (?:operation|action|job) ))"
)
_SUCCESS = re.compile(r"\bPASSED\b|\.\.\. ok\b|^OK\b|^Successfully ")


def ending_at(line: Line) -> Attempt:
    """A line that says that a process ended badly."""
    text = _ERROR_MARK.sub("", line.text)
    kind: FailureKind | None = None
    if _TIMEOUT.search(text):
        kind = "timeout"
    elif _SIGNAL.search(text):
        kind = "crash"
    return noted(line, kind, text)


def ends_step(ending: Attempt) -> bool:
    message = ending.raised.message
    return bool(
        _TIMEOUT.search(message) or _BARE_STATUS.search(message) or _STOPPED.search(message)
    )


def _only_relays(attempt: Attempt) -> bool:
    """run_test.py's own traceback repeats that a file failed."""
    frames = attempt.raised.frames
    return (
        bool(frames)
        and ends_with(frames[-1].file, "run_test.py")
        and "failed!" in attempt.raised.message
    )


def _first_diagnostic(lines: Sequence[Line]) -> Attempt | None:
    """Among those that no success follows; a compiler's first error causes the rest."""
    first = None
    for line in reversed(lines):
        if _SUCCESS.search(line.text):
            break
        if _DIAGNOSTIC.match(line.text) and not _CHATTER.match(line.text):
            first = line
    if first is None:
        return None
    if (raised := parse_headline(first.text)).exception not in (None, "Error"):
        return read_attempt([first], raised)
    return noted(first, "crash" if "(core dumped)" in first.text else None)


class JobFailures:
    def __init__(self, ledger: FailureIndex) -> None:
        self._ledger = ledger
        # Tracebacks that no test owns and that no success has followed.
        self._loose: list[tuple[Attempt, Process]] = []
        self._files: dict[str | None, tuple[Attempt, Process]] = {}
        self._errors: list[tuple[Attempt, Process]] = []
        self.step_has_error = False
        self._build_error: tuple[Attempt, Process] | None = None
        self._saw_step = self._saw_error = self._saw_job_end = False
        # As in a copy of the job's web page, where not every failed step can be told.
        self.marks_lost = False

    @property
    def is_green(self) -> bool:
        """GitHub marks every failed step, and this job reached its end with no mark."""
        return self._saw_step and self._saw_job_end and not (self._saw_error or self.marks_lost)

    def add_loose(self, attempts: Sequence[Attempt], process: Process) -> None:
        self._loose += [(attempt, process) for attempt in attempts if not _only_relays(attempt)]
        del self._loose[:-MOST_LOOSE]

    def went_on(self) -> None:
        """Tests ran to their end, so nothing printed before them was fatal."""
        self.file_began()
        self._errors = [error for error in self._errors if error[0].kind == "timeout"]

    def step_began(self) -> None:
        self._saw_step, self.step_has_error = True, False
        self.file_began()

    def file_began(self) -> None:
        self._loose.clear()
        self._build_error = None

    def build_failed(self, lines: Sequence[Line], process: Process) -> None:
        if self._build_error is None:
            self._build_error = (_first_diagnostic(lines) or noted(lines[0]), process)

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
        if not self._ledger.has_standing_failure(file):
            attempt, process = explanation or self._explain(ending, process, ())
            self._ledger.add(replace(attempt, subject=file), process)
        self._loose.clear()

    def step_failed(self, ending: Attempt, process: Process, before: Sequence[Line]) -> None:
        if not ends_step(ending):
            ending.kind = None
        if ending.kind or not self.step_has_error:
            self._errors.append(self._explain(ending, process, before))
            del self._errors[MOST_LOOSE:-1]
        self.step_has_error = self._saw_error = True

    def close(self, last: Sequence[Line], process: Process, pasted: bool) -> None:
        ledger = self._ledger
        if self._errors or not self._saw_job_end:
            for file, (attempt, its_process) in self._files.items():
                if not self._ledger.has_standing_failure(file):
                    ledger.add(replace(attempt, subject=file), its_process)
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
            for entry in self._without_verdict(last, process, pasted):
                ledger.add(*entry)

    def _without_verdict(
        self, last: Sequence[Line], process: Process, pasted: bool
    ) -> list[tuple[Attempt, Process]]:
        """The text ends before the job does, as a fragment or a pasted traceback will."""
        for attempt, _ in self._loose:
            attempt.test = id_from_traceback(attempt)
        if named := [entry for entry in self._loose if entry[0].test]:
            return named
        if shown := self._shown_cause():
            return [shown]
        diagnostic = _first_diagnostic(last)
        if diagnostic is None or (pasted and not diagnostic.raised.exception):
            return []
        return [(diagnostic, process)]

    def _shown_cause(self) -> tuple[Attempt, Process] | None:
        """A build tool's traceback only says that the compiler failed."""
        raised = [entry for entry in self._loose if entry[0].kind]
        return self._build_error or (raised[-1] if raised else None)

    def _explain(
        self, ending: Attempt, process: Process, before: Sequence[Line]
    ) -> tuple[Attempt, Process]:
        if ending.kind:
            return ending, process
        if not _BARE_STATUS.search(ending.raised.message):
            return ending, process
        if shown := self._shown_cause():
            return shown
        if diagnostic := _first_diagnostic(before):
            return diagnostic, process
        if before and not _CHATTER.match(before[-1].text):
            return noted(before[-1], "crash" if _SIGNAL.search(before[-1].text) else None), process
        return ending, process
