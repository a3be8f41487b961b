"""The report that pytest prints after its tests: titled sections, then a summary."""

import re
from dataclasses import replace

from triage.ingest.logs.exceptions.tracebacks import Raised, is_in_group, parse_headline
from triage.ingest.logs.model import Frame
from triage.ingest.logs.runs.attempts import Attempt, read_attempt
from triage.ingest.logs.runs.session import RunnerSession
from triage.ingest.logs.text.lines import Line
from triage.ingest.logs.text.scanner import Scanner

MOST_SECTION_LINES = 20_000
TALLY = re.compile(
    r"(?:\d+ [a-z ]+|no tests ran)(?:, \d+ [a-z ]+)* in [\d.]+(?:s| seconds)(?: \([\d:]+\))?"
)

_FAILING_HEADINGS = ("FAILURES", "ERRORS", "RERUNS")
_HEADING = re.compile(
    r"(?:X?FAILURES|ERRORS|RERUNS|X?PASSES|warnings summary.*|short test summary info"
    r"|rerun test summary info|slowest .*durations)"
)
_BANNER = re.compile(r"=++ (.+) =+")
_TITLE = re.compile(r"_++ (?!_ )(.+) _+")
_PHASE = re.compile(r"ERROR at (?:setup|teardown) of |\[doctest\] ")
_SECTION_END = re.compile(
    r"-++ (?:Captured |generated xml|coverage:)|!!++ |##\[|\[gw\d+\] (?:\[|[A-Z])|Got exit code "
    r"|\S+\.py::\S+ (?:PASSED|FAILED|SKIPPED|XFAIL)|\S+\.py [.FEsx]+(?: |$)|```"
)
_SUMMARY = re.compile(
    r"(?:[(\[].{0,400}?[)\]] (?=SUBFAIL))?(?P<word>FAILED|ERROR|RERUN|SUBFAIL(?:ED)?)"
    r"(?:[(\[].{0,400}?[)\]])?? (?:\[[\d.]+s\] )?"
    r"(?:(?P<test>[\w./\\][^:\[\]]{0,300}::[^\s\[]++(?:\[.*?\](?= - | *$))?)(?:@\S+)?"
    r"|(?P<file>\S+\.py))(?: - (?P<message>.*)| *)"
)
_SUMMARY_END = re.compile(r"(?:PASSED|SKIPPED|XFAIL|XPASS) |Error: |\++ ")
_ONE_LINER = re.compile(r"((?:[A-Za-z]:)?[^\s:][^:]*+):([0-9]{1,9}): (.+)")
_WORKER = re.compile(r"\[gw\d+\] (\S+) -- Python (\S+)")


def banner_of(text: str) -> str | None:
    found = _BANNER.fullmatch(text)
    return found[1] if found else None


def is_heading(banner: str) -> bool:
    return bool(_HEADING.fullmatch(banner))


def is_title(text: str) -> bool:
    return bool(_TITLE.fullmatch(text))


def read_section(scanner: Scanner, session: RunnerSession) -> None:
    line = scanner.read()
    found = _TITLE.fullmatch(line.text)
    if not found or session.heading not in (None, *_FAILING_HEADINGS) or session.is_full():
        return
    title = _PHASE.sub("", found[1], count=1)
    body = scanner.read_until(ends_section, MOST_SECTION_LINES)
    if body and (worker := _WORKER.match(body[0].text)):
        session.process.platform, session.process.python = worker.groups()
        del body[0]
    attempt = read_attempt(body) if body else Attempt(None, line.number)
    if title.startswith("ERROR collecting "):
        attempt.subject = title.removeprefix("ERROR collecting ")
    # Any program can print a line between underscores.
    is_sure = session.heading and not session.in_captured_output
    if is_sure or (attempt.raised.frames and attempt.raised.exception) or attempt.kind == "crash":
        session.process.framework = "pytest"
        session.in_captured_output = False
        session.sections.append((title, attempt))


def read_one_liners(scanner: Scanner, session: RunnerSession) -> None:
    """What --tb=line prints straight under the FAILURES heading."""
    above: list[Line] = []
    for line in scanner.read_until(_ends_one_liners, MOST_SECTION_LINES):
        if not (found := _ONE_LINER.fullmatch(line.text)):
            above.append(line)
            continue
        # An exception group is printed whole in every style.
        if above and (is_in_group(last := above[-1].text) or last.startswith("    |")):
            session.one_liners.append(read_attempt(above))
        else:
            explanation = [each for each in above if each.text.startswith("E ")]
            raised = replace(parse_headline(found[3]), frames=(Frame(found[1], int(found[2])),))
            session.one_liners.append(read_attempt([*explanation, line], raised))
        above = []


def read_summary(scanner: Scanner, session: RunnerSession) -> None:
    line = scanner.read()
    found = _SUMMARY.fullmatch(line.text)
    if not found or session.in_captured_output or session.is_full():
        return
    # Logging prints `ERROR module.py` too.
    if found["file"] and session.heading is None:
        return
    session.process.framework = "pytest"
    if found["word"] == "RERUN":
        session.reruns.append(Attempt(found["test"], line.number))
        return
    lines, raised = [line], Raised()
    if message := found["message"]:
        if session.heading:
            lines += scanner.read_until(_ends_summary_entry, MOST_SECTION_LINES)
        raised = parse_headline("\n".join([message, *(line.text for line in lines[1:])]))
    attempt = read_attempt(lines, raised)
    attempt.log_line = line.number
    attempt.test, attempt.subject = found["test"], found["file"]
    session.summary.append(attempt)
    if found["word"] != "ERROR":
        session.failed.append(attempt)


def _ends_report_part(text: str) -> bool:
    banner = banner_of(text) if text[0] == "=" else None
    if banner:
        return (
            is_heading(banner) or banner == "test session starts" or bool(TALLY.fullmatch(banner))
        )
    return text[0].isdigit() and bool(TALLY.fullmatch(text))


def _ends_one_liners(text: str) -> bool:
    return _ends_report_part(text) or is_title(text) or text.startswith("##[")


def ends_section(text: str) -> bool:
    if text[0] == " ":
        return False
    return bool(
        _ends_report_part(text)
        or is_title(text)
        or _SECTION_END.match(text)
        or _SUMMARY.fullmatch(text)
    )


def _ends_summary_entry(text: str) -> bool:
    return ends_section(text) or bool(_SUMMARY_END.match(text))
