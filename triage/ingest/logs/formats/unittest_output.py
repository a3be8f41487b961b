"""unittest's output: progress lines, a report for each failed test, and a tally."""

import re

from triage.ingest.logs.exceptions.tracebacks import HEADER, Raised
from triage.ingest.logs.runs.attempts import MOST_TRACEBACK_LINES, read_attempt
from triage.ingest.logs.runs.progress import Framework, ProgressEntry, with_outcomes
from triage.ingest.logs.runs.state import ParserState, Rule
from triage.ingest.logs.text.lines import COLOURS, Line, LineRange

_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
_NAME = r"(?P<method>\w[^\s()]*+) \((?P<owner>[A-Za-z_][\w.<>-]*\.[^\s()]++)\)"
_CASE = re.compile(
    rf"(?P<word>FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?:{_NAME}"
    r"|(?P<fixture>(?:setUp|tearDown)Module) \((?P<module>\S+)\))"
)
_CASE_END = re.compile(r"={70}$|-{70}$|Ran \d+ tests? in |Std(?:out|err):$|##\[|```")
# Before Python 3.11 a test with a failed subtest leaves its line open for the next.
_PROGRESS = re.compile(
    rf"(?:\n *+|(?<=\.\.\.) ){_NAME}(?=[^\n]{{0,500}} \.\.\.|\n++[^\n]{{0,500}} \.\.\.)"
)
# The second form is from the years in which PyTorch retried inside unittest.
_OUTCOME = re.compile(
    r"(?:\.\.\. |\n)(ok|FAIL|ERROR|skip(?:ped)?|expected failure|unexpected success)"
    r"(?= \([\d.]++s\)| ['\"(]| *+\n| *+\Z)"
    r"| (failed|errored|succeeded) - num_retries_left"
)


def on_unittest_case(log: ParserState) -> None:
    """Read the report under `FAIL:` or `ERROR:`."""
    scanner, session = log.scanner, log.session
    line = scanner.read()
    found = _CASE.match(line.text)
    if not found or session.process.framework == "pytest" or session.is_full():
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
        body += scanner.read_until(_CASE_END.match, MOST_TRACEBACK_LINES)
    unexpected = Raised(None, "Unexpected success") if not body else None
    attempt = read_attempt(body or [line], unexpected)
    method, owner = found["method"] or found["fixture"], found["owner"] or found["module"]
    if owner.startswith("unittest.loader."):
        attempt.subject = method
    elif method in _FIXTURES:
        attempt.subject = f"{owner.removeprefix('__main__.')}.{method}"
    else:
        attempt.test = _test_id(method, owner)
    session.process.framework = "unittest"
    session.cases.append(attempt)


def on_unittest_tally(log: ParserState) -> None:
    """End the session at `Ran N tests`."""
    tally = log.scanner.read().text
    if log.session.process.framework != "pytest":
        # The verdict counts the failures.
        if (verdict := log.scanner.peek()) and verdict.text.startswith("FAILED ("):
            tally += f", {verdict.text}"
        log.session.tally, log.session.process.framework = tally, "unittest"
        log.end_session()


def unittest_progress(line_range: LineRange) -> list[ProgressEntry]:
    """Parse the progress lines of `unittest -v`."""
    runs = [
        ProgressEntry(_test_id(*found.groups()), None, None, found.start())
        for found in _PROGRESS.finditer(line_range.text)
    ]
    # A module that cannot be imported and a class's fixture are listed as if they were tests.
    return [
        run
        for run in with_outcomes(runs, line_range.text, _OUTCOME)
        if not (run.test.startswith("unittest.loader") or run.test.endswith(_FIXTURES))
    ]


def _test_id(method: str, owner: str) -> str:
    """Return `module::Class::method`. The module is replaced by a file once that is known."""
    module, _, suite = owner.removesuffix("." + method).rpartition(".")
    return f"{module or '__main__'}::{suite}::{method}"


FRAMEWORK = Framework(unittest_progress, _CASE_END.match)
RULES = (
    Rule(
        on_unittest_case,
        rf"FAIL{COLOURS}(?: \[[\d.]++s\])?: ",
        rf"ERROR{COLOURS}(?: \[[\d.]++s\])?: {COLOURS}\w[^\s()]*+ \(",
        r"UNEXPECTED SUCCESS",
    ),
    Rule(on_unittest_tally, r"Ran \d++ tests? in "),
)
