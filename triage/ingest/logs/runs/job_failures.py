"""Explain why a test file or a whole job failed, when no failing test accounts for it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.ingest.logs.environment.process import Process
from triage.ingest.logs.exceptions.paths import ends_with
from triage.ingest.logs.exceptions.tracebacks import parse_headline
from triage.ingest.logs.model import FailureKind
from triage.ingest.logs.runs.attempts import FailedAttempt, attempt_from_line, read_attempt
from triage.ingest.logs.runs.failure_index import FailureIndex
from triage.ingest.logs.runs.node_ids import id_from_traceback
from triage.ingest.logs.text.lines import Line

MOST_UNTITLED = 20
# A failure that may explain the job's, and the process that printed it.
Cause = tuple[FailedAttempt, Process]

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
_NOISE = re.compile(r"\++ |##\[|\[command\]|PRINTING LOG|Got exit code|shell: |env:|  \w+: ")
_ERROR_MARK = re.compile(
    r"^(?:##\[error\]|Error: (?=Process completed|The (?:operation|action|job) ))"
)
_SUCCESS = re.compile(r"\bPASSED\b|\.\.\. ok\b|^OK\b|^Successfully ")


def ending_at(line: Line) -> FailedAttempt:
    """Parse a line that says that a process ended badly, and classify that ending."""
    text = _ERROR_MARK.sub("", line.text)
    kind: FailureKind | None = None
    if _TIMEOUT.search(text):
        kind = "timeout"
    elif _SIGNAL.search(text):
        kind = "crash"
    return attempt_from_line(line, kind, text)


def ends_step(ending: FailedAttempt) -> bool:
    """Return whether an error line ends its step, as a mere annotation does not."""
    message = ending.raised.message
    return bool(
        _TIMEOUT.search(message) or _BARE_STATUS.search(message) or _STOPPED.search(message)
    )


def _only_repeats_failure(attempt: FailedAttempt) -> bool:
    """Recognise run_test.py's own traceback, which only repeats that a file failed."""
    frames = attempt.raised.frames
    return (
        bool(frames)
        and ends_with(frames[-1].file, "run_test.py")
        and "failed!" in attempt.raised.message
    )


def _first_diagnostic(lines: Sequence[Line]) -> FailedAttempt | None:
    """Return the first error after the last success; a compiler's first causes the rest."""
    first = None
    for line in reversed(lines):
        if _SUCCESS.search(line.text):
            break
        if _DIAGNOSTIC.match(line.text) and not _NOISE.match(line.text):
            first = line
    if first is None:
        return None
    if (raised := parse_headline(first.text)).exception not in (None, "Error"):
        return read_attempt([first], raised)
    return attempt_from_line(first, "crash" if "(core dumped)" in first.text else None)


class JobFailures:
    """Collects possible causes of a failed job, and records the best when the log ends."""

    def __init__(self, index: FailureIndex) -> None:
        self._index = index
        # Tracebacks that no test owns and that no success has followed.
        self._untitled: list[Cause] = []
        self._files: dict[str | None, Cause] = {}
        self._errors: list[Cause] = []
        self.step_has_error = False
        self._build_error: Cause | None = None
        self._saw_step = self._saw_error = self.saw_job_end = False
        # As in a copy of the job's web page, where not every failed step can be told.
        self.marks_lost = False

    @property
    def is_green(self) -> bool:
        """Whether the job reached its end with no step marked as failed."""
        return self._saw_step and self.saw_job_end and not (self._saw_error or self.marks_lost)

    def add_untitled(self, attempts: Sequence[FailedAttempt], process: Process) -> None:
        self._untitled += [
            (attempt, process) for attempt in attempts if not _only_repeats_failure(attempt)
        ]
        del self._untitled[:-MOST_UNTITLED]

    def tests_finished(self) -> None:
        """Forget earlier errors: tests ran to their end, so none was fatal."""
        self.file_began()
        self._errors = [error for error in self._errors if error[0].kind == "timeout"]

    def step_began(self) -> None:
        self._saw_step, self.step_has_error = True, False
        self.file_began()

    def file_began(self) -> None:
        self._untitled.clear()
        self._build_error = None

    def build_failed(self, lines: Sequence[Line], process: Process) -> None:
        if self._build_error is None:
            self._build_error = (_first_diagnostic(lines) or attempt_from_line(lines[0]), process)

    def process_failed(
        self, file: str | None, ending: FailedAttempt, process: Process, before: Sequence[Line]
    ) -> None:
        """Note that PyTorch's harness saw a bad exit status with no failed test."""
        earlier = self._files.get(file)
        if earlier is None or ending.kind not in (None, earlier[0].kind):
            self._files[file] = self._explain(ending, process, before)
        self._untitled.clear()

    def process_passed(self, file: str | None) -> None:
        self._files.pop(file, None)

    def file_failed(self, file: str, ending: FailedAttempt, process: Process) -> None:
        """Record a failed test file, unless one of its tests accounts for that."""
        explanation = self._files.pop(file, None) or self._files.pop(None, None)
        if not self._index.has_persistent_failure(file):
            attempt, process = explanation or self._explain(ending, process, ())
            self._index.add(replace(attempt, subject=file), process)
        self._untitled.clear()

    def step_failed(self, ending: FailedAttempt, process: Process, before: Sequence[Line]) -> None:
        if not ends_step(ending):
            ending.kind = None
        if ending.kind or not self.step_has_error:
            self._errors.append(self._explain(ending, process, before))
            del self._errors[MOST_UNTITLED:-1]
        self.step_has_error = self._saw_error = True

    def close(self, last: Sequence[Line], process: Process, pasted: bool) -> None:
        """Record the job's own failure at the end of the log, unless a test explains it."""
        index = self._index
        if self._errors or not self.saw_job_end:
            for file, (attempt, its_process) in self._files.items():
                if not self._index.has_persistent_failure(file):
                    index.add(replace(attempt, subject=file), its_process)
        persistent = [record for record in index.records if not record.flaky]
        timeouts = [error for error in self._errors if error[0].kind == "timeout"]
        if timeouts and not any(record.best.kind == "timeout" for record in persistent):
            index.add(*timeouts[0])
        elif persistent:
            return
        elif self._errors:
            # A step may be allowed to fail, so one that shows a cause outranks an earlier one.
            index.add(*max(self._errors, key=lambda error: error[0].kind is not None))
        elif not self.saw_job_end:
            for entry in self._without_verdict(last, process, pasted):
                index.add(*entry)

    def _without_verdict(self, last: Sequence[Line], process: Process, pasted: bool) -> list[Cause]:
        """Find failures in text that ends before the job does, such as a paste."""
        for attempt, _ in self._untitled:
            attempt.test = id_from_traceback(attempt)
        if named := [entry for entry in self._untitled if entry[0].test]:
            return named
        if shown := self._shown_cause():
            return [shown]
        diagnostic = _first_diagnostic(last)
        if diagnostic is None or (pasted and not diagnostic.raised.exception):
            return []
        return [(diagnostic, process)]

    def _shown_cause(self) -> Cause | None:
        """Return the build error, which tracebacks only repeat, or else the last traceback."""
        raised = [entry for entry in self._untitled if entry[0].kind]
        return self._build_error or (raised[-1] if raised else None)

    def _explain(self, ending: FailedAttempt, process: Process, before: Sequence[Line]) -> Cause:
        """Return the best cause of a bad ending that gives only an exit status."""
        if ending.kind or not _BARE_STATUS.search(ending.raised.message):
            return ending, process
        if shown := self._shown_cause():
            return shown
        if diagnostic := _first_diagnostic(before):
            return diagnostic, process
        if before and not _NOISE.match(before[-1].text):
            last = before[-1]
            return attempt_from_line(last, "crash" if _SIGNAL.search(last.text) else None), process
        return ending, process
