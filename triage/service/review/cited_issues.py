"""Find the disabled tests that someone's pull request says it fixes."""

import re
from dataclasses import dataclass, field

from triage.base.errors import InputError
from triage.github.errors import BadTokenError
from triage.github.pull_diffs import FetchedPullRequest
from triage.ingest.issues.loader import load_issues
from triage.ingest.issues.model import DisabledTest, Issue
from triage.reports import verifications as wording
from triage.reports.verifications import LeftOut
from triage.service.runtime.state import Service

MOST_ISSUES = 10
# Each is an investigation, with the whole runner time to itself.
MOST_TESTS = 10
_REFERENCE = (
    r"(?:([\w.-]{1,100}/[\w.-]{1,100})?#|https://[^/\s]+/([\w.-]+/[\w.-]+)/issues/)(\d{1,10})\b"
)
# GitHub closes only the first of "Fixes #1, #2 and #3", but its author means them all.
# A list goes on in a later line only after a comma, or if that line starts no sentence.
_BETWEEN = rf"(?:,\s*+|\s++(?={_REFERENCE}[ \t.]*+(?:,|\r?$))|[ \t]*+)(?:(?:and|&)\s++)?"
_FIXES = re.compile(
    rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:{_REFERENCE}{_BETWEEN})+",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass
class CitedTests:
    """The cited tests that will be checked, and the citations that will not."""

    tests: list[tuple[Issue, DisabledTest]] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def issues_cited(pull: FetchedPullRequest) -> list[tuple[str, int]]:
    """Return each cited (repository, number) once, in the order of writing."""
    texts = (pull.title, re.sub(r"(?s)<!--.*?-->", "", pull.body), *pull.commit_messages)
    cited = (
        ((named or linked or pull.repository).lower(), int(number))
        for text in texts
        for claim in _FIXES.finditer(text)
        for named, linked, number in re.findall(_REFERENCE, claim[0], re.IGNORECASE)
    )
    return list(dict.fromkeys(cited))


def cited_by(service: Service, pull: FetchedPullRequest, source: str) -> CitedTests:
    """Load the tests that a pull request cites. Only the project's own trackers are read."""
    cited, trackers, read = CitedTests(), service.trackers_of(source), 0
    for tracker, number in issues_cited(pull):
        if tracker not in trackers:
            cited.left_out.append(LeftOut(tracker, number, wording.NOT_A_TRACKER))
        elif (read := read + 1) > MOST_ISSUES:
            cited.left_out.append(LeftOut(tracker, number, wording.over(MOST_ISSUES, "issue")))
        else:
            _read(service, tracker, number, cited)
    return cited


def _read(service: Service, tracker: str, number: int, cited: CitedTests) -> None:
    try:
        (issue,) = load_issues(f"{tracker}#{number}", service.settings)
    except BadTokenError:
        raise
    except InputError:
        cited.left_out.append(LeftOut(tracker, number, wording.UNREADABLE))
        return
    room = MOST_TESTS - len(cited.tests)
    cited.tests += [(issue, test) for test in issue.tests[:room]]
    if rest := tuple(test.name for test in issue.tests[room:]):
        cited.left_out.append(LeftOut(tracker, number, wording.over(MOST_TESTS, "test"), rest))
    elif not issue.tests:
        why = wording.WHOLE_JOB if issue.kind == "job" else wording.NO_TEST
        cited.left_out.append(LeftOut(tracker, number, why))
