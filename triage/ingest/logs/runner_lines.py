"""The lines that pytest, unittest and Python itself print."""

import re

from triage.ingest.logs.formats import pytest_output, python_tracebacks
from triage.ingest.logs.runs.attempts import Process
from triage.ingest.logs.runs.session import RunnerSession
from triage.ingest.logs.runs.state import ParserState

_MOST_GREEN_BYTES = 4 << 20
_GREEN = re.compile(r"(?:\d+ (?:passed|skipped|deselected|x(?:pass|fail)ed|warnings?),? )+in ")
_PLATFORM = re.compile(r"platform (\S+) -- Python ([\d.]+)")
_ROOTDIR = re.compile(r"rootdir: (.+?)(?:, (?:configfile|inifile):.*)?")


def on_banner(log: ParserState) -> None:
    line = log.scanner.peek()
    banner = pytest_output.banner_of(line.text if line else "") or ""
    session = log.session
    if banner == "test session starts" and session.in_captured_output and session.heading:
        log.nested_runs += 1
    elif banner == "test session starts":
        log.end_session()
        log.cut_short = None
        log.session.process.framework = "pytest"
    elif pytest_output.TALLY.fullmatch(banner):
        _on_tally(log, banner)
        return
    elif pytest_output.is_heading(banner) and not log.nested_runs:
        log.end_progress()
        session.heading, session.in_captured_output = banner, False
        session.process.framework = "pytest"
        log.scanner.skip()
        if banner == "FAILURES":
            pytest_output.read_one_liners(log.scanner, session)
        return
    log.scanner.skip()


def on_quiet_tally(log: ParserState) -> None:
    line = log.scanner.peek()
    if line and pytest_output.TALLY.fullmatch(line.text) and not log.session.in_captured_output:
        _on_tally(log, line.text)
    else:
        log.scanner.skip()


def _on_tally(log: ParserState, tally: str) -> None:
    log.end_progress()
    log.scanner.skip()
    if log.nested_runs:
        log.nested_runs -= 1
        return
    log.session.tally, log.session.process.framework = tally, "pytest"
    log.end_session()


def on_pytest_header(log: ParserState) -> None:
    text, process = log.scanner.read().text, log.session.process
    if platform := _PLATFORM.match(text):
        process.platform, process.python = platform.groups()
    elif rootdir := _ROOTDIR.fullmatch(text):
        process.rootdir = rootdir[1]
    log.session.begun, process.framework = True, "pytest"
    if process.rootdir and not log.under_harness:
        pass_over_green_run(log)


def pass_over_green_run(log: ParserState) -> None:
    """Most of a log is runs in which nothing failed, as their last line says."""
    ahead = log.scanner.ahead_to(b"===", _MOST_GREEN_BYTES)
    if ahead and _GREEN.match(pytest_output.banner_of(ahead[1]) or ""):
        # An interrupted run counts only its passes too, so its last lines are still read.
        log.scanner.pass_over(ahead[0].without_last(2048))


def on_section(log: ParserState) -> None:
    if log.nested_runs:
        log.scanner.skip()
    else:
        pytest_output.read_section(log.scanner, log.session)


def on_captured(log: ParserState) -> None:
    log.scanner.skip()
    log.session.in_captured_output = True


def on_summary(log: ParserState) -> None:
    pytest_output.read_summary(log.scanner, log.session)


def on_interrupt(log: ParserState) -> None:
    log.end_progress()
    log.session.interrupt = log.scanner.read()


def on_unittest_case(log: ParserState) -> None:
    if log.session.process.framework == "pytest":
        log.scanner.skip()
    else:
        python_tracebacks.read_unittest_case(log.scanner, log.session)


def on_unittest_tally(log: ParserState) -> None:
    tally = log.scanner.read().text
    if log.session.process.framework != "pytest":
        # The verdict counts the failures.
        if (verdict := log.scanner.peek()) and verdict.text.startswith("FAILED ("):
            tally += f", {verdict.text}"
        log.session.tally, log.session.process.framework = tally, "unittest"
        log.end_session()


def on_doctest(log: ParserState) -> None:
    python_tracebacks.read_doctest(log.scanner, log.session)


def on_traceback(log: ParserState) -> None:
    is_ignored = any("Exception ignored" in line.text for line in log.scanner.behind(1))
    session = RunnerSession(Process()) if is_ignored else log.session
    python_tracebacks.read_loose(log.scanner, session, [])


def on_explanation(log: ParserState) -> None:
    """pytest's `E` lines, with their title cut off."""
    python_tracebacks.read_loose(log.scanner, log.session, log.scanner.behind(100))


def on_repro(log: ParserState) -> None:
    python_tracebacks.read_loose(log.scanner, log.session, log.scanner.behind(8))


def on_dump(log: ParserState) -> None:
    python_tracebacks.read_dump(log.scanner, log.session, innermost_first=True)


def on_hung_stack(log: ParserState) -> None:
    python_tracebacks.read_dump(log.scanner, log.session, innermost_first=False)
