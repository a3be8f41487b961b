"""Whether an investigation that has ended deserves another round."""

from datetime import datetime, timedelta

from triage.analysis.facts.results import Request
from triage.ingest.issues.model import DisabledTest, Issue

# The outcomes that more evidence could change.
OPEN_QUESTIONS = ("not-reproduced", "needs-hardware", "blocked")
LONGEST_PAUSE_DAYS = 30


def new_evidence(issue: Issue, test: DisabledTest, request: Request) -> str | None:
    """What the issue holds now that the last round did not have."""
    read, tested = request.issue, request.test
    # A round on the user's own checkout and files would be given the same again.
    if read is None or tested is None or request.checkout:
        return None
    if set(issue.jobs) - set(read.jobs) or set(issue.workflow_runs) - set(read.workflow_runs):
        return "a fresh log is linked"
    if issue.failure and not read.failure:
        return "a traceback was added"
    if set(test.platforms) != set(tested.platforms):
        return "its platforms were changed"
    return "its file was changed" if test.file not in (None, tested.file) else None


def earliest_retry(ended: datetime, retries: int) -> datetime:
    """A test that flakes every day brings a fresh log every day, so the pauses grow."""
    return ended + timedelta(days=min(2**retries - 1, LONGEST_PAUSE_DAYS))
