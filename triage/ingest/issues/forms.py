"""Find the tests in the fields of an issue form, whatever a project calls those fields."""

import re
from collections.abc import Iterator
from dataclasses import replace

from triage.ingest.issues.model import DisabledTest
from triage.ingest.issues.node_ids import node_ids_in_field
from triage.ingest.issues.titles import LONGEST_TITLE, read_lone_name

_HEADING = re.compile(r"(?:#{1,6} +|(?=\*\*[^*]+\*\*:?$))(.{1,100})")
_LABELLED = re.compile(r"(?:[-*] +)?([*_\w ()?/-]{1,60}):(?!:)[*_]* *(.*)")
_TEST_WORDS = {"test", "tests", "testcase", "testcases", "nodeid", "node"}
# A label with any other word is about something else, as "Link to test run" and "Test plan" are.
_OTHER_WORDS = {
    *("name", "names", "id", "ids", "identifier", "case", "cases", "function", "method", "path"),
    *("failing", "failed", "fails", "fail", "flaky", "flaking", "broken", "affected", "unstable"),
    *("of", "the", "s", "which", "what", "is", "are", "full", "fully", "qualified", "unit"),
    *("pytest", "python", "and", "or", "that", "disabled", "skipped", "quarantined"),
}
_FILE_WORDS, _CLASS_WORDS = {"file", "module"}, {"class", "suite"}
_BULLET = re.compile(r"^(?:[-*+>] +|\d+[.)] +|\[[ x]\] +)+")
_DID_NOT_FAIL = re.compile(r"(?:^| )(?:PASSED|SKIPPED|XFAIL)\b|^~~")


def tests_in_form(body: str) -> list[DisabledTest]:
    """Return the tests in fields whose labels speak only of a test, its file or its class."""
    tests: list[DisabledTest] = []
    file = suite = None
    for words, line in _fields(body):
        rest = words - _OTHER_WORDS - _TEST_WORDS
        value = _BULLET.sub("", line[:LONGEST_TITLE]).strip("` ")
        if rest - _FILE_WORDS - _CLASS_WORDS or _DID_NOT_FAIL.search(value):
            continue
        if words & _TEST_WORDS:
            named = None if rest else read_lone_name(value)
            tests += node_ids_in_field(value) or ([named] if named else [])
        if re.fullmatch(r"[\w ./-]+\.py", value):
            file = file or value.removeprefix("./")
        elif rest & _CLASS_WORDS and re.fullmatch(r"[A-Z]\w*", value):
            suite = suite or value
    return [t if t.file else replace(t, file=file, suite=t.suite or suite) for t in tests]


def _fields(body: str) -> Iterator[tuple[set[str], str]]:
    """Yield each line of a field's value, with the words of its label."""
    label: set[str] = set()
    # A heading's field goes on to the next heading, and `Label:` to the end of its paragraph.
    under_heading, is_empty = label, True
    for line in map(str.strip, body.replace("\xa0", " ").split("\n")):
        if heading := _HEADING.fullmatch(line):
            label = under_heading = _words(heading[1])
        elif labelled := _LABELLED.fullmatch(line):
            own = _words(labelled[1])
            is_empty = not labelled[2]
            label = own if is_empty else under_heading
            if own and labelled[2]:
                yield own, labelled[2]
        elif line and label:
            is_empty = False
            yield label, line
        elif not (line or is_empty):
            label = under_heading


def _words(label: str) -> set[str]:
    return set(re.findall(r"[a-z]+", label.lower()))
