"""Find a test's own outcome in a CI log or report. A green job alone does not show that it ran."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from triage.base.pytest_ids import name_in
from triage.ingest.logs.exceptions.paths import ends_with
from triage.ingest.logs.formats.pytest_output import pytest_progress
from triage.ingest.logs.formats.unittest_output import unittest_progress
from triage.ingest.logs.text.files import LogFile, line_blocks, open_logs
from triage.ingest.logs.text.lines import LineRange

# The log names the test but gives no outcome, as PyTorch's does for a file that passes.
LISTED = "listed"
# Weakest first: a test that failed once and then passed is still flaky.
_RANKS = (None, LISTED, "skipped", "passed", "failed")
_STEPS = {"passed": "passed", "failed": "failed", "rerun": "failed", "other": "skipped"}
_XML = re.compile(rb"\s*(?:<\?xml|<testsuite)")


def same_test(logged: str, test: str) -> bool:
    """Whether a logged id names the test. Logs drop folders, and unittest gives a module."""
    (place, _, name), (file, _, wanted) = logged.partition("::"), test.partition("::")
    if not name or name != wanted:
        return logged == test
    if place == "__main__":
        return True
    path = place if place.endswith(".py") else place.replace(".", "/") + ".py"
    return ends_with(path, file) or ends_with(file, path)


def strongest(*outcomes: str | None) -> str | None:
    """Return the outcome that outranks the others."""
    return max(outcomes, key=_RANKS.index, default=None)


def outcomes_in(path: Path, tests: Collection[str]) -> dict[str, str]:
    """Return "passed", "failed", "skipped" or LISTED for each node id that the file has."""
    found: dict[str, str] = {}
    for document in open_logs(path):
        read = _in_report if _XML.match(document.head) else _in_log
        for logged, outcome in read(document, tests):
            for test in tests:
                if same_test(logged, test):
                    found[test] = strongest(found.get(test), outcome) or outcome
    return found


def _in_log(document: LogFile, tests: Collection[str]) -> Iterator[tuple[str, str]]:
    for block in line_blocks(document.chunks):
        stretch = LineRange(1, ((block, 0, len(block)),))
        named = [test for test in tests if stretch.contains(name_in(test))]
        yield from ((test, LISTED) for test in named)
        for step in (*pytest_progress(stretch), *unittest_progress(stretch)) if named else ():
            yield step.test, _STEPS.get(step.outcome or "", LISTED)


def _in_report(document: LogFile, tests: Collection[str]) -> Iterator[tuple[str, str]]:
    parser: XMLPullParser[Element] = XMLPullParser(["end"])
    names = {name_in(test) for test in tests}
    with suppress(ParseError):
        for chunk in document.chunks:
            parser.feed(chunk)
            for *_, case in parser.read_events():
                if isinstance(case, Element) and case.tag == "testcase":
                    if case.get("name") in names:
                        yield _node_id(case), _outcome(case)
                    case.clear()


def _node_id(case: Element) -> str:
    parts = case.get("classname", "").split(".")
    suites = next((at for at, part in enumerate(parts) if part[:1].isupper()), len(parts))
    place = ".".join(parts[:suites]) or case.get("file") or "__main__"
    return "::".join([place, *parts[suites:], case.get("name", "")])


def _outcome(case: Element) -> str:
    tags = {child.tag for child in case}
    if any(re.search("failure|error|rerun", tag, re.IGNORECASE) for tag in tags):
        return "failed"
    return "skipped" if "skipped" in tags else "passed"
