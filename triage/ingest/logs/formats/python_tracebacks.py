"""What Python itself prints: unittest's and doctest's reports, tracebacks and stack dumps."""

import re
import textwrap
from dataclasses import replace

from triage.ingest.logs.exceptions.tracebacks import (
    CHAIN_LINKS,
    HEADER,
    Raised,
    frames_in,
    is_frame,
    is_in_group,
)
from triage.ingest.logs.formats.pytest_output import MOST_SECTION_LINES
from triage.ingest.logs.model import FailureKind
from triage.ingest.logs.runs.attempts import read_attempt
from triage.ingest.logs.runs.progress import UNITTEST_FIXTURES, UNITTEST_NAME, unittest_id
from triage.ingest.logs.runs.session import RunnerSession
from triage.ingest.logs.text.lines import Line
from triage.ingest.logs.text.scanner import Scanner

MOST_KEPT = 50

_CASE = re.compile(
    rf"(?P<word>FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?:{UNITTEST_NAME}"
    r"|(?P<fixture>(?:setUp|tearDown)Module) \((?P<module>\S+)\))"
)
_CASE_END = re.compile(r"={70}$|-{70}$|Ran \d+ tests? in |Std(?:out|err):$|##\[|```")
_DOCTEST = re.compile(r'File "(.+)", line (?:\d+|\?), in (\S+)')
_REASON = re.compile(
    r"(?:Fatal Python error|Windows fatal exception): .*|Timeout \([\d:.]+\)!|\+ Timeout \+"
)
# The rules whose lines can stand inside a traceback.
_INSIDE = (None, "traceback", "explanation", "repro")
_OTHER_OUTPUT = re.compile(
    r"\++ (?!Exception Group)|\$ |```|</|\S+::\S+ [A-Z]|(?:PASSED|FAILED|SKIPPED|XFAIL)\b"
    r"|\s*test\w+ \(\S+\)"
    r"|Exception ignored|={20}|-{20}|!!!|.{0,200} was successful, "
)
_MESSAGE_GOES_ON = re.compile(
    r" |Mismatch|Greatest |Max |Expected |(?:Absolute|Relative) diff|Not equal|Arrays |[-+?] |E "
    r"|Caused by |from user code|Searched string|From CHECK|First diff|The failure occurred"
)
_PROGRESS = re.compile(
    r'^(?:\[gw\d+\] (?:\[[ \d%/]+\] )?[A-Z]+ |(?=\S+\.py::)|[.FEsx]+(?=  File "|$))'
    r'.*?(?=  File "|$)'
)
_HEADERS = (HEADER, "  + Exception Group")
_REPRO_END = "This message can be suppressed"


def read_unittest_case(scanner: Scanner, session: RunnerSession) -> None:
    line = scanner.read()
    found = _CASE.match(line.text)
    if not found or session.is_full():
        return
    body: list[Line] = []
    if found["word"] != "UNEXPECTED SUCCESS":
        # The docstring's first line, then a rule.
        body = scanner.read_until(lambda text: _CASE_END.match(text) or HEADER in text, 3)
        rule = scanner.peek()
        if rule and set(rule.text) == {"-"}:
            body = []
            scanner.skip()
        elif not (rule and HEADER in rule.text):
            return
        body += scanner.read_until(ends_case, MOST_SECTION_LINES)
    unexpected = Raised(None, "Unexpected success") if not body else None
    attempt = read_attempt(body or [line], unexpected)
    method, owner = found["method"] or found["fixture"], found["owner"] or found["module"]
    if owner.startswith("unittest.loader."):
        attempt.subject = method
    elif method in UNITTEST_FIXTURES:
        attempt.subject = f"{owner.removeprefix('__main__.')}.{method}"
    else:
        attempt.test = unittest_id(method, owner)
    session.process.framework = "unittest"
    session.cases.append(attempt)


def ends_case(text: str) -> bool:
    return bool(_CASE_END.match(text))


def read_doctest(scanner: Scanner, session: RunnerSession) -> None:
    scanner.skip()
    first = scanner.peek()
    if not first or not (found := _DOCTEST.fullmatch(first.text)):
        return
    lines = scanner.read_until(lambda text: text.startswith(("****", "##[", "```")), 200)
    texts = [line.text for line in lines]
    if texts[1:2] != ["Failed example:"] or len(texts) < 4:
        return
    report = next((at for at in range(2, len(texts)) if not texts[at].startswith(" ")), len(texts))
    raised = Raised("DocTestFailure", "\n".join(texts[report:]))
    if texts[report : report + 1] == ["Exception raised:"]:
        inner = textwrap.dedent("\n".join(texts[report + 1 :])).split("\n")
        raised = read_attempt([Line(first.number, text) for text in inner]).raised
    frames = [replace(frame, statement=texts[2].strip()) for frame in frames_in(texts[:1])]
    attempt = read_attempt(lines, replace(raised, frames=tuple(frames)))
    attempt.test = f"{found[1]}::{found[2]}"
    if not session.is_full():
        session.summary.append(attempt)


def read_loose(scanner: Scanner, session: RunnerSession, earlier: list[Line]) -> None:
    """A traceback under no title. `earlier` are lines of it that the scanner has passed."""
    lines = [*earlier, scanner.read()]
    quiet = 0
    while quiet < 60 and len(lines) < MOST_SECTION_LINES and (line := scanner.peek()):
        if scanner.rule_ahead() not in _INSIDE or _OTHER_OUTPUT.match(line.text):
            break
        if line.text.startswith(_HEADERS) and not _leads_to_traceback(lines[-1].text):
            break
        lines.append(line)
        scanner.skip()
        if line.text.startswith(_REPRO_END) and not _is_chained(scanner.peek()):
            break
        goes_on = is_frame(line.text) or is_in_group(line.text) or line.text.startswith("E ")
        quiet = 0 if goes_on else quiet + 1
    lines = [Line(number, text.removeprefix("INTERNALERROR> ")) for number, text in lines]
    if lines[0].text.lstrip().startswith(HEADER):
        margin = lines[0].text[: lines[0].text.index(HEADER)]
        lines = [Line(number, text.removeprefix(margin)) for number, text in lines]
    attempt = read_attempt(lines)
    if not attempt.raised.exception:
        attempt.raised = replace(attempt.raised, message="")
    elif not attempt.repro:
        attempt.raised = replace(attempt.raised, message=_own_message(attempt.raised.message))
    if attempt.raised.exception or attempt.repro:
        session.loose.append(attempt)
        del session.loose[:-MOST_KEPT]


def read_dump(scanner: Scanner, session: RunnerSession, innermost_first: bool) -> None:
    """One thread's stack, from faulthandler or pytest-timeout."""
    causes = [(line, found) for line in scanner.behind(4) if (found := _REASON.search(line.text))]
    lines = [scanner.read()]
    # Under xdist the other workers' progress can come between two frames.
    lines += scanner.read_until(lambda text: text[0] != " " and not _PROGRESS.match(text), 2_000)
    while _PROGRESS.match(lines[-1].text) and not is_frame(_PROGRESS.sub("", lines[-1].text)):
        del lines[-1]
    lines = [Line(number, _PROGRESS.sub("", text) or " ") for number, text in lines]
    frames = frames_in([line.text for line in lines])
    kind: FailureKind | None
    if causes:
        cause, reason = causes[-1]
        kind = "timeout" if "Timeout" in reason[0] else "crash"
        number, message = cause.number, reason[0].strip("+ ")
    elif session.dumps:
        previous = session.dumps[-1]
        number, message, kind = previous.log_line, previous.raised.message, previous.kind
    elif lines[0].text.startswith("Current") or not innermost_first:
        number, message, kind = lines[0].number, "", "crash" if innermost_first else "timeout"
    else:
        return
    attempt = read_attempt(
        lines, Raised(None, message, frames[::-1] if innermost_first else frames)
    )
    attempt.log_line, attempt.kind = number, kind
    if len(session.dumps) < 20 * MOST_KEPT:
        session.dumps.append(attempt)


def _is_chained(line: Line | None) -> bool:
    return bool(line and line.text.startswith(CHAIN_LINKS))


def _leads_to_traceback(text: str) -> bool:
    return text.endswith((":", '"""', "'."))


def _own_message(message: str) -> str:
    """Nothing marks where such a message ends, so keep only lines of a known kind."""
    lines = message.split("\n")
    end = 2 if lines[0].endswith(":") else 1
    while end < len(lines) and _MESSAGE_GOES_ON.match(lines[end]):
        end += 1
    return "\n".join(lines[:end])
