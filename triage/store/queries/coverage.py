"""Which tests a patch is proved to fix, and so which issues it may close."""

from dataclasses import dataclass

from triage.analysis.facts.results import Facts, PatchAttempt
from triage.ingest.issues.model import Issue
from triage.store.queries.investigations import Investigation


@dataclass(frozen=True)
class Coverage:
    """How much of an issue a patch is proved to fix."""

    issue: Issue
    # How many tests that it disables were not proved with this patch.
    unproved: int


def is_skip(investigation: Investigation) -> bool:
    return investigation.fix is not None and investigation.fix.is_skip


def fixed_tests(investigation: Investigation) -> list[Facts]:
    """Return the facts of the tests that the proved patch fixes. A skip fixes none."""
    if investigation.fix is None or is_skip(investigation):
        return []
    return [
        part.facts
        for part in investigation.parts
        if part.facts is investigation.newest_fix or part.id in investigation.fix.shared_with
    ]


def meant_to_fix(investigation: Investigation, patch: PatchAttempt | None) -> list[Facts]:
    """Return the tests that a published patch is for, even while it lacks a proof."""
    return [] if patch is None or patch.is_skip else [part.facts for part in investigation.parts]


def coverage_of(investigation: Investigation) -> list[Coverage]:
    """Return the coverage of each issue that can be referred to, in a fixed order."""
    fixed = fixed_tests(investigation)
    issues = {_key(issue): issue for part in investigation.parts if (issue := _issue(part.facts))}
    covered = []
    for key, issue in sorted(issues.items()):
        own = [facts for facts in fixed if (its := _issue(facts)) and _key(its) == key]
        # An issue can name several tests, and one name can stand for several.
        named = {facts.request.subject for facts in own if _is_named(facts, issue)}
        variants = {test for facts in own if facts.target for test in facts.target.variants}
        variants -= {facts.test_name for facts in fixed}
        covered.append(Coverage(issue, max(len(issue.tests) - len(named), 0) + len(variants)))
    return covered


def _is_named(facts: Facts, issue: Issue) -> bool:
    """Whether the issue names the test. A sweep also finds tests by a skip that cites it."""
    own = facts.request.test
    return own is not None and (own.suite, own.name) in {(t.suite, t.name) for t in issue.tests}


def _issue(facts: Facts) -> Issue | None:
    issue = facts.request.issue
    return issue if issue and issue.repository and issue.number else None


def _key(issue: Issue) -> tuple[str, int]:
    return (issue.repository or "").lower(), issue.number or 0
