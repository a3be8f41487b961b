"""Which tests a patch is proved to fix, and so which issues it may close."""

from dataclasses import dataclass

from triage.investigation.dossier import Attempt, Dossier
from triage.issues.model import Issue
from triage.store.reading import Standing


@dataclass(frozen=True)
class Coverage:
    issue: Issue
    # How many tests that it disables were not proved with this patch.
    unproved: int


def is_skip(standing: Standing) -> bool:
    return standing.fix is not None and standing.fix.is_skip


def fixed_tests(standing: Standing) -> list[Dossier]:
    if standing.fix is None or is_skip(standing):
        return []
    return [
        part.dossier
        for part in standing.parts
        if part.dossier is standing.newest_fix or part.id in standing.fix.shared_with
    ]


def meant_to_fix(standing: Standing, patch: Attempt | None) -> list[Dossier]:
    """The tests that a published patch is for, even while it lacks a proof."""
    return [] if patch is None or patch.is_skip else [part.dossier for part in standing.parts]


def coverage_of(standing: Standing) -> list[Coverage]:
    """One for each issue that can be referred to, in a fixed order."""
    fixed = fixed_tests(standing)
    issues = {_key(issue): issue for part in standing.parts if (issue := _issue(part.dossier))}
    covered = []
    for key, issue in sorted(issues.items()):
        own = [dossier for dossier in fixed if (its := _issue(dossier)) and _key(its) == key]
        # An issue can name several tests, and one name can stand for several.
        named = {dossier.request.subject for dossier in own if _is_named(dossier, issue)}
        variants = {test for dossier in own if dossier.target for test in dossier.target.variants}
        variants -= {dossier.test_name for dossier in fixed}
        covered.append(Coverage(issue, max(len(issue.tests) - len(named), 0) + len(variants)))
    return covered


def _is_named(dossier: Dossier, issue: Issue) -> bool:
    """A sweep also finds tests that an issue does not name, by a skip that cites it."""
    own = dossier.request.test
    return own is not None and (own.suite, own.name) in {(t.suite, t.name) for t in issue.tests}


def _issue(dossier: Dossier) -> Issue | None:
    issue = dossier.request.issue
    return issue if issue and issue.repository and issue.number else None


def _key(issue: Issue) -> tuple[str, int]:
    return (issue.repository or "").lower(), issue.number or 0
