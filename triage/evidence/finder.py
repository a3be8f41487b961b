"""Find what CI left of one test's failure."""

from collections.abc import Callable, Sequence
from pathlib import Path

from triage.evidence.copies import Copies
from triage.evidence.model import Evidence, Look
from triage.evidence.sightings import sight
from triage.issues.model import DisabledTest, Issue
from triage.logs.model import Environment
from triage.settings import Settings


def find_evidence(
    issue: Issue,
    test: DisabledTest,
    log_files: Sequence[Path],
    settings: Settings,
    *,
    online: bool,
    progress: Callable[[str], None],
) -> Evidence:
    copies = Copies(settings.home)
    looked = []
    environment = None
    for path in log_files:
        progress(f"Reading {path.name}")
        seen = sight(path, test)
        looked.append(Look(path.name, seen.found))
        environment = environment or seen.environment
        if seen.failure:
            copy = copies.relative(copies.keep_file(path)) if path.is_file() else None
            found = seen.environment or Environment()
            return Evidence(
                seen.failure, found, seen.ran_before, path.name, None, copy, tuple(looked)
            )
    looked.append(Look("the issue's text", "a traceback" if issue.failure else "no traceback"))
    return Evidence(
        issue.failure,
        environment or Environment(),
        source="the issue's text" if issue.failure else None,
        url=issue.url if issue.failure else None,
        looked=tuple(looked),
    )
