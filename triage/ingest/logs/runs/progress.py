"""The lines that pytest -v and unittest -v print as each test runs."""

import re
from typing import Literal, NamedTuple

from triage.ingest.logs.text.lines import LineRange

Outcome = Literal["passed", "failed", "rerun", "other"]
UNITTEST_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
FAILURE_WORDS = ("FAIL", "ERROR", "RERUN", "num_retries_left")
PYTEST_FAILURE_WORDS = ("FAILED", "ERROR", "RERUN", "SUBFAIL")

_WORDS: dict[Outcome, str] = {
    "passed": "PASSED|ok|succeeded",
    "failed": "FAILED|FAIL|ERROR|SUBFAILED|SUBFAIL",
    "rerun": "RERUN|failed|errored",
    "other": "SKIPPED|XFAIL|XPASS|SUBPASSED|SUBPASS|SUBSKIPPED|SUBSKIP"
    "|skipped|skip|expected failure|unexpected success",
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words.split("|")}
_SUBTEST_WORD = r"SUB(?:FAIL(?:ED)?|PASS(?:ED)?|SKIP(?:PED)?)"
_WORD = rf"PASSED|FAILED|ERROR|RERUN|SKIPPED|XFAIL|XPASS|{_SUBTEST_WORD}"
_FILE = r"[^ \n:./]*+[./][^ \n:]++"
# A path with spaces is told from a sentence by the outcome before or after it.
_SPACED_FILE = (
    rf"(?!{_WORD}|Running )\w[\w./\\-]*+(?: [\w./\\-]++){{1,8}}(?<=\.py)"
    rf"(?=::[^\n]{{1,2000}}? (?:{_WORD})|(?(worker)|(?!)))"
)
_NAMES = rf"(?:{_FILE}|{_SPACED_FILE})::[^ \n\[]++"
# Parameters may hold spaces and brackets, so the outcome, if it is there, marks their end.
_PARAMETERS = (
    rf"(?:\[.{{0,2000}}?\](?= (?:<- \S++ )?(?:{_WORD})| *+\n| *+\Z)|\[.{{0,2000}}?\](?= ))?"
)
_PYTEST = re.compile(
    rf"\n(?:\[(?P<worker>gw\d++)\] (?:\[[ \d%/]++\] )?(?:\(')?(?P<before>{_WORD})"
    rf"(?:', [^)\n]*+\)|\([^)\n]*+\))? )?(?P<test>{_NAMES}{_PARAMETERS})"
    rf"(?: <- \S++)?(?: (?P<after>{_WORD})(?= *+[(\[\n]| *+\Z))?"
)
# A test's own output can push its outcome along the line, or onto a later one.
_LATE_OUTCOME = re.compile(
    r"(PASSED|FAILED|ERROR|RERUN)(?:', [^)\n]*+\))?(?= *+(?:\[ *+[\d.]++(?:%|s|/\d++)\]|\n|\Z))"
    rf"|(SKIPPED|XFAIL|XPASS|{_SUBTEST_WORD})"
)
UNITTEST_NAME = r"(?P<method>\w[^\s()]*+) \((?P<owner>[A-Za-z_][\w.<>-]*\.[^\s()]++)\)"
# Before Python 3.11 a test with a failed subtest leaves its line open for the next.
_UNITTEST = re.compile(
    rf"(?:\n *+|(?<=\.\.\.) ){UNITTEST_NAME}(?=[^\n]{{0,500}} \.\.\.|\n++[^\n]{{0,500}} \.\.\.)"
)
# The second form is from the years in which PyTorch retried inside unittest.
_UNITTEST_OUTCOME = re.compile(
    r"(?:\.\.\. |\n)(ok|FAIL|ERROR|skip(?:ped)?|expected failure|unexpected success)"
    r"(?= \([\d.]++s\)| ['\"(]| *+\n| *+\Z)"
    r"| (failed|errored|succeeded) - num_retries_left"
)


class ProgressEntry(NamedTuple):
    """One run of one test. `outcome` is None if the log shows it starting and never ending."""

    test: str
    outcome: Outcome | None
    worker: str | None
    # Where it starts in its stretch's text.
    offset: int


def unittest_id(method: str, owner: str) -> str:
    """`module::Class::method`; the module gives way to a file once that is known."""
    module, _, suite = owner.removesuffix("." + method).rpartition(".")
    return f"{module or '__main__'}::{suite}::{method}"


def pytest_steps(stretch: LineRange) -> list[ProgressEntry]:
    if not stretch.holds("::"):
        return []
    steps = []
    for found in _PYTEST.finditer(stretch.text):
        worker, before, test, after = found.groups()
        steps.append(ProgressEntry(test, _OUTCOMES.get(before or after), worker, found.start()))
    # xdist names a test once as it is handed out, and again with its worker and outcome.
    return [step for step in steps if step.worker] or _completed(steps, stretch.text, _LATE_OUTCOME)


def unittest_steps(stretch: LineRange) -> list[ProgressEntry]:
    steps = [
        ProgressEntry(unittest_id(*found.groups()), None, None, found.start())
        for found in _UNITTEST.finditer(stretch.text)
    ]
    # A module that cannot be imported and a class's fixture are listed as if they were tests.
    return [
        step
        for step in _completed(steps, stretch.text, _UNITTEST_OUTCOME)
        if not (step.test.startswith("unittest.loader") or step.test.endswith(UNITTEST_FIXTURES))
    ]


def _completed(
    steps: list[ProgressEntry], text: str, outcome: re.Pattern[str]
) -> list[ProgressEntry]:
    """Look for each missing outcome between its test and the next."""
    for at, step in enumerate(steps):
        if step.outcome is None:
            end = steps[at + 1].offset if at + 1 < len(steps) else len(text)
            start = step.offset + (len(step.test) if outcome is _LATE_OUTCOME else 1)
            if found := outcome.search(text, start, end):
                steps[at] = step._replace(outcome=_OUTCOMES[found[found.lastindex or 0]])
    return steps
