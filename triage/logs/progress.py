"""The lines that pytest -v and unittest -v print as each test runs."""

import re
from typing import Literal, NamedTuple

from triage.logs.lines import Stretch

Outcome = Literal["passed", "failed", "rerun", "other"]
FAILURE_WORDS = ("FAIL", "ERROR", "RERUN")

_OUTCOMES: dict[str, Outcome] = {
    "PASSED": "passed",
    "ok": "passed",
    "FAILED": "failed",
    "FAIL": "failed",
    "ERROR": "failed",
    "SUBFAIL": "failed",
    "SUBFAILED": "failed",
    "RERUN": "rerun",
}
_WORD = r"PASSED|FAILED|ERROR|RERUN|SKIPPED|XFAIL|XPASS|SUB(?:FAIL|PASS|SKIP)[A-Z]*+"
_NAMES = r"[^\s:]{0,300}[./][\w-]++::[^\s\[]++"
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
    r"|(SKIPPED|XFAIL|XPASS|SUB(?:FAIL|PASS|SKIP)[A-Z]*+)"
)
UNITTEST_NAME = r"(?P<method>\w[^\s()]*+) \((?P<owner>[A-Za-z_][\w.<>-]*\.[^\s()]++)\)"
_UNITTEST = re.compile(rf"\n *+{UNITTEST_NAME}(?=[^\n]{{0,500}} \.\.\.|\n++[^\n]{{0,500}} \.\.\.)")
_UNITTEST_OUTCOME = re.compile(
    r"(?:\.\.\. |\n)(ok|FAIL|ERROR|skip(?:ped)?|expected failure|unexpected success)"
    r"(?= \([\d.]++s\)| ['\"(]| *+\n| *+\Z)"
)


class Step(NamedTuple):
    """One run of one test. `outcome` is None if the log shows it starting and never ending."""

    test: str
    outcome: Outcome | None
    worker: str | None
    log_line: int


def unittest_id(method: str, owner: str) -> str:
    """`module::Class::method`; the module gives way to a file once that is known."""
    module, _, suite = owner.removesuffix("." + method).rpartition(".")
    return f"{module or '__main__'}::{suite}::{method}"


def pytest_steps(stretch: Stretch) -> list[Step]:
    steps = _steps(stretch, _PYTEST, _LATE_OUTCOME) if stretch.holds("::") else []
    # xdist names a test once as it is handed out, and again with its worker and outcome.
    return [step for step in steps if step.worker] or steps


def unittest_steps(stretch: Stretch) -> list[Step]:
    return _steps(stretch, _UNITTEST, _UNITTEST_OUTCOME) if stretch.holds(") ...", "... ") else []


def _steps(stretch: Stretch, entry: re.Pattern[str], late: re.Pattern[str]) -> list[Step]:
    text = stretch.text
    entries = list(entry.finditer(text))
    ends = [*(found.start() for found in entries[1:]), len(text)]
    steps = []
    number, counted = stretch.first_line, 0
    for found, end in zip(entries, ends, strict=False):
        number += text.count("\n", counted, found.start())
        counted = found.start()
        if entry is _PYTEST:
            worker, before, test, after = found.groups()
            word = before or after
        else:
            worker, test, word = None, unittest_id(*found.groups()), None
        if not word and (outcome := late.search(text, found.end(), end)):
            word = outcome[outcome.lastindex or 0]
        steps.append(Step(test, _OUTCOMES.get(word, "other") if word else None, worker, number))
    return steps
