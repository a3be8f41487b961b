"""One pass over a text log: each rule's lines go to the method of the same name."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from triage.logs import plain_report, pytest_report
from triage.logs.attempts import Attempt, Process, noted
from triage.logs.job_failures import JobFailures, ending_at
from triage.logs.ledger import Ledger
from triage.logs.lines import Line, Stretch, clean
from triage.logs.machine import Machine
from triage.logs.rules import RULES
from triage.logs.scanner import Scanner
from triage.logs.session import Session
from triage.logs.settlement import Settlement
from triage.logs.variables import Variables, assignments, is_test_command, listed_in, words_of

_MOST_HEADER_BYTES = 1 << 20
_MOST_GREEN_BYTES = 4 << 20
_HEADER_PARTS = (b"env:\n", b"env:\r", b"shell: ", b"with:\n", b"with:\r")
_GREEN = re.compile(r"(?:\d+ (?:passed|skipped|deselected|x(?:pass|fail)ed|warnings?),? )+in ")
_IMAGE = re.compile(rb"  docker-image: (\S+)")
_PLATFORM = re.compile(r"platform (\S+) -- Python ([\d.]+)")
_ROOTDIR = re.compile(r"rootdir: (.+?)(?:, (?:configfile|inifile):.*)?")
_BENCHMARK = re.compile(r"\w+: benchmark \('([^']+)'")
_LISTED_TEST = re.compile(r"""(['"])([^\s'"]{1,300}::.{1,2000}?)\1(?=, ['"]|\]|$)""")
# While a test's captured output is printed, only the report's own lines count.
_OUTSIDE_CAPTURE = {
    *("section", "banner", "quiet_tally", "captured", "interrupt"),
    *("step", "step_error", "exit_code", "harness", "verdict", "dump", "hung_stack"),
}


class TextLog:
    def __init__(self, blocks: Iterator[bytes], member: str | None = None) -> None:
        self.ledger = Ledger()
        self.machine = Machine()
        self._job = JobFailures(self.ledger)
        self._scanner = Scanner(blocks, RULES, self._overflow)
        self._variables = Variables()
        self._member = member
        self._under_harness = False
        self._file: str | None = None
        self._session = self._new_session(begun=False)
        # The latest process to run tests, for the environment of a log with no failure.
        self.last_process = self._session.process
        self._failures_since_exit = 0
        self._cut_short: Attempt | None = None
        self._nested_runs = 0

    def read(self) -> None:
        handlers: dict[str, Callable[[], None]] = {
            rule: getattr(self, f"_on_{rule}") for rule in RULES
        }
        while rule := self._scanner.seek():
            if self._session.in_captured_output and rule not in _OUTSIDE_CAPTURE:
                self._scanner.skip()
            else:
                handlers[rule]()
        last = self._scanner.behind(1)
        ending = ending_at(last[0]) if last else None
        self._end_session(ending if ending and ending.kind == "crash" else None)
        self._job.close()

    # Sessions

    def _new_session(self, begun: bool) -> Session:
        process = Process(
            under_harness=self._under_harness, variables=self._variables, member=self._member
        )
        return Session(process, begun, scripts=(f"{self._file}.py",) if self._file else ())

    def _end_progress(self) -> None:
        if self._session.progress is None:
            self._session.progress = self._scanner.take()

    def _end_session(self, ending: Attempt | None = None) -> None:
        if self._session.progress is None:
            self._session.progress = self._scanner.take()
        else:
            self._scanner.take()
        if ending or not self._session.is_idle():
            self._settle(self._session, ending)
        self._session = self._new_session(begun=True)
        self._nested_runs = 0

    def _settle(self, session: Session, ending: Attempt | None) -> None:
        settlement = Settlement(session, self.ledger, ending)
        settlement.enter()
        self._failures_since_exit += settlement.found
        if settlement.cut_short:
            self._cut_short = settlement.cut_short
        elif ending and self._cut_short and self._cut_short.kind is None:
            self._cut_short.kind = ending.kind
        if session.process.framework:
            self.last_process = session.process
        if session.tally is not None:
            self._job.went_on()
        elif session.loose:
            self._job.add_loose(settlement.unowned_tracebacks(), session.process)

    def _overflow(self, stretch: Stretch) -> None:
        """A run too long to keep whole gives up its order, but none of its outcomes."""
        session = self._session
        if session.progress is None:
            session.begun = False
            self._settle(Session(session.process, progress=stretch), None)

    def _set_variables(self, variables: Variables) -> None:
        self._variables = self._session.process.variables = variables

    def _mark_harness(self) -> None:
        if not self._under_harness:
            # A log may start inside a run, before any line that gives the harness away.
            for record in self.ledger.records:
                record.process.under_harness |= record.process.variables is self._variables
        self._under_harness = self._session.process.under_harness = True

    # The job

    def _on_step(self) -> None:
        group = self._scanner.ahead_to(b"##[endgroup]", _MOST_HEADER_BYTES)
        header = (
            b"".join(block[start:end] for block, start, end in group[0].parts) if group else b""
        )
        # A job can open a group of its own, with real output inside.
        is_header = any(part in header for part in _HEADER_PARTS)
        if not (group and is_header) or b"test session starts" in header:
            self._scanner.skip()
            return
        self._end_session()
        self._job.step_began()
        self._file = self._cut_short = None
        self._session.scripts = ()
        self._set_variables(Variables(header))
        if "image" not in self.machine.facts and (image := _IMAGE.search(header)):
            self.machine.facts["image"] = clean(image[1])
        self._scanner.pass_over(group[0])
        self._scanner.take()

    def _on_step_error(self) -> None:
        is_explained = any(not record.flaky for record in self.ledger.records)
        before = [] if is_explained else self._scanner.behind(200)
        ending = ending_at(self._scanner.peek() or Line(0, ""))
        # Nobody is to blame for a cancellation.
        self._end_session(None if "cancel" in ending.raised.message else ending)
        self._scanner.skip()
        step = [at for at, line in enumerate(before) if line.text == "##[endgroup]"]
        self._job.step_failed(ending, self._session.process, before[step[-1] if step else 0 :])

    def _on_job_end(self) -> None:
        self._scanner.skip()
        self._job.job_ended()

    def _on_commit(self) -> None:
        self._scanner.skip()
        if line := self._scanner.peek():
            self.machine.note_commit(line.text)

    def _on_machine(self) -> None:
        self.machine.note(self._scanner.read().text)

    def _on_shell(self) -> None:
        text = self._scanner.read().text
        program, _, arguments = text.partition(" ")[2].partition(" ")
        if program == "export":
            self._set_variables(self._variables.changed(assignments(words_of(arguments))))
        elif program == "unset":
            self._set_variables(self._variables.changed(dict.fromkeys(arguments.split())))
        elif program in ("env", "printenv") and not arguments:
            self._set_variables(
                self._variables.changed(listed_in(self._scanner.upcoming(48 << 10)))
            )
        elif self._session.process.framework != "pytest" and is_test_command(text):
            self._on_command(text)

    def _on_command(self, command: str) -> None:
        variables = assignments(words_of(command[2:].removeprefix("env ")))
        # `set -x` prints the assignments of `A=1 python` on lines of their own.
        for line in islice(self._scanner.backwards(), 1, 20):
            if not (traced := line.text[:2] == "+ " and assignments(words_of(line.text[2:]))):
                break
            variables = traced | variables
        self._end_session()
        self._set_variables(replace(self._variables, of_command=variables, command=command))

    # pytest

    def _on_banner(self) -> None:
        line = self._scanner.peek()
        banner = pytest_report.banner_of(line.text if line else "") or ""
        session = self._session
        if banner == "test session starts" and session.in_captured_output and session.heading:
            self._nested_runs += 1
        elif banner == "test session starts":
            self._end_session()
            self._cut_short = None
            self._session.process.framework = "pytest"
        elif pytest_report.TALLY.fullmatch(banner):
            self._on_tally(banner)
            return
        elif pytest_report.is_heading(banner) and not self._nested_runs:
            self._end_progress()
            session.heading, session.in_captured_output = banner, False
            session.process.framework = "pytest"
            self._scanner.skip()
            if banner == "FAILURES":
                pytest_report.read_one_liners(self._scanner, session)
            return
        self._scanner.skip()

    def _on_quiet_tally(self) -> None:
        line = self._scanner.peek()
        if (
            line
            and pytest_report.TALLY.fullmatch(line.text)
            and not self._session.in_captured_output
        ):
            self._on_tally(line.text)
        else:
            self._scanner.skip()

    def _on_tally(self, tally: str) -> None:
        self._end_progress()
        self._scanner.skip()
        if self._nested_runs:
            self._nested_runs -= 1
            return
        self._session.tally, self._session.process.framework = tally, "pytest"
        self._end_session()

    def _on_pytest_header(self) -> None:
        text, process = self._scanner.read().text, self._session.process
        if platform := _PLATFORM.match(text):
            process.platform, process.python = platform.groups()
        elif rootdir := _ROOTDIR.fullmatch(text):
            process.rootdir = rootdir[1]
        self._session.begun, process.framework = True, "pytest"
        if process.rootdir and not self._under_harness:
            self._pass_over_green_run()

    def _pass_over_green_run(self) -> None:
        """Most of a log is runs in which nothing failed, as their last line says."""
        ahead = self._scanner.ahead_to(b"===", _MOST_GREEN_BYTES)
        if ahead and _GREEN.match(pytest_report.banner_of(ahead[1]) or ""):
            # An interrupted run counts only its passes too, so its last lines are still read.
            self._scanner.pass_over(ahead[0].without_last(2048))

    def _on_section(self) -> None:
        if self._nested_runs:
            self._scanner.skip()
        else:
            pytest_report.read_section(self._scanner, self._session)

    def _on_captured(self) -> None:
        self._scanner.skip()
        self._session.in_captured_output = True

    def _on_summary(self) -> None:
        pytest_report.read_summary(self._scanner, self._session)

    def _on_interrupt(self) -> None:
        self._end_progress()
        self._session.interrupt = self._scanner.read()

    # unittest, and Python itself

    def _on_unittest_case(self) -> None:
        if self._session.process.framework == "pytest":
            self._scanner.skip()
        else:
            plain_report.read_unittest_case(self._scanner, self._session)

    def _on_unittest_tally(self) -> None:
        tally = self._scanner.read().text
        if self._session.process.framework != "pytest":
            self._session.tally, self._session.process.framework = tally, "unittest"
            self._end_session()

    def _on_doctest(self) -> None:
        plain_report.read_doctest(self._scanner, self._session)

    def _on_traceback(self) -> None:
        is_ignored = any("Exception ignored" in line.text for line in self._scanner.behind(1))
        session = Session(Process()) if is_ignored else self._session
        plain_report.read_loose(self._scanner, session, [])

    def _on_explanation(self) -> None:
        """pytest's `E` lines, with their title cut off."""
        plain_report.read_loose(self._scanner, self._session, self._scanner.behind(100))

    def _on_repro(self) -> None:
        plain_report.read_loose(self._scanner, self._session, self._scanner.behind(8))

    def _on_dump(self) -> None:
        plain_report.read_dump(self._scanner, self._session, innermost_first=True)

    def _on_hung_stack(self) -> None:
        plain_report.read_dump(self._scanner, self._session, innermost_first=False)

    # PyTorch's harness

    def _on_items(self) -> None:
        listed = self._scanner.read_raw()
        if self._session.process.framework != "pytest":
            # The list alone stands for a file that passed.
            self._end_session()
            self._job.went_on()
        elif self._session.progress is None:
            self._session.items = listed
            self._scanner.take()
            self._pass_over_green_run()

    def _on_harness(self) -> None:
        text = self._scanner.read().text
        self._mark_harness()
        if text.startswith("PRINTING"):
            self._file = text.removeprefix("PRINTING LOG FILE of ").partition(" ")[0]
            self._end_session()
            self._job.step_began()
            self._failures_since_exit = 0

    def _on_exit_code(self) -> None:
        before = self._scanner.behind(3)
        line = self._scanner.peek() or Line(0, "")
        self._mark_harness()
        ending = None if re.match(r"Got exit code 0\b", line.text) else ending_at(line)
        self._end_session(ending)
        self._scanner.skip()
        if ending is None:
            self._job.process_passed(self._file)
        elif not self._failures_since_exit:
            self._job.process_failed(self._file, ending, self._session.process, before)
        if line.text.startswith("Got"):
            self._failures_since_exit = 0

    def _on_verdict(self) -> None:
        self._mark_harness()
        self._end_session()
        number, text = self._scanner.number, clean(bytes(self._scanner.read_raw()))
        if text.startswith("FAILED"):
            tests = [text.removeprefix("FAILED CONSISTENTLY: ")[:2000]]
        else:
            tests = [found[2] for found in _LISTED_TEST.finditer(text)]
        for test in tests:
            self.ledger.add(Attempt(test, number), replace(self.last_process, under_harness=True))
            if "then succeeded" in text[:80]:
                self.ledger.passed(test, None)
            else:
                self.ledger.failed_consistently(test)

    def _on_file_failed(self) -> None:
        line = self._scanner.read()
        file = line.text.partition(" ")[0]
        if self._under_harness or re.search(r"test|\d/\d", line.text):
            ending = ending_at(line)
            self._end_session(ending)
            self._job.file_failed(file, ending, self._session.process)

    def _on_benchmark(self) -> None:
        line = self._scanner.read()
        if found := _BENCHMARK.match(line.text):
            attempt = replace(noted(line, "assertion"), subject=found[1])
            self.ledger.add(attempt, self._session.process)
