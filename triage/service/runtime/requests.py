"""Put tests on the service's agenda, and bring a stored request up to date."""

import logging
from dataclasses import replace

from sqlalchemy.orm import Session

from triage.analysis.facts.results import Request
from triage.analysis.facts.stages import Stage
from triage.base.errors import InputError
from triage.ingest.evidence.finder import find_evidence
from triage.ingest.issues.loader import load_issues
from triage.ingest.issues.model import DisabledTest, Issue
from triage.investigation.rounds import row_for
from triage.investigation.trust import fetch_branches_if_needed
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.state import Service
from triage.store.queries.investigations import request_of
from triage.store.queries.transitions import queue_round
from triage.store.tables.agenda import REQUESTED_PRIORITY, agenda_entry, wake
from triage.store.tables.dispatches import withdraw_jobs
from triage.store.tables.investigations import InvestigationRow

_log = logging.getLogger(__name__)
# The tests of one sweep can share a fetch.
FRESH_SECONDS = 30


def request_investigation(
    service: Service,
    session: Session,
    issue: Issue,
    test: DisabledTest,
    reason: str,
    actor: str,
    priority: int = REQUESTED_PRIORITY,
) -> InvestigationRow:
    """Return the test's investigation, and queue it if it is new."""
    name = service.repository(issue.repository)[0]
    if name is None:
        raise InputError("the issue does not say its repository; give its URL")
    request = Request("", (), "", name, issue, test)
    row = row_for(session, name.lower(), request)
    if not row.stage:
        row.test = "::".join(filter(None, (test.file, test.suite, test.name)))
        queue_round(session, row, request, reason, actor)
        wake(session, row.id, priority)
    return row


def request_new_round(
    session: Session, row: InvestigationRow, reason: str, actor: str, priority: int = 0
) -> None:
    """Start another round, with the issue, its evidence and main as they are by then."""
    if row.stage != Stage.QUEUED:
        withdraw_jobs(session, row.id, reason)
        queue_round(session, row, request_of(session, row), reason, actor)
    agenda_entry(session, row.id).failures = 0
    wake(session, row.id, priority)


def current_request(ctx: ReconcileContext) -> Request:
    """Return the request with the issue, its evidence and main as they are now."""
    request, settings = ctx.request(), ctx.service.settings
    source = ctx.service.source_for(request, 0 if ctx.row().round else FRESH_SECONDS)
    request = replace(request, main=source.main)
    issue, test = request.issue, request.test
    # What the command line was given as files is not on GitHub to be read again.
    if not (issue and test and issue.repository and issue.number and source.is_our_clone):
        return request
    # An issue that a skip cites need not name the test.
    (issue,) = load_issues(f"{issue.repository}#{issue.number}", settings)
    same = [t for t in issue.tests if (t.suite, t.name) == (test.suite, test.name)]
    test = same[0] if len(same) == 1 else test
    evidence = find_evidence(
        issue, test, (), settings, online=True, progress=_log.debug, source_repo=source.name
    )
    if evidence.failure is None and request.evidence.failure is not None:
        # The log that an earlier round read may have expired since.
        evidence = request.evidence
    commit = source.commit(evidence.environment.commit)
    fetch_branches_if_needed(source, commit, ctx.section)
    return replace(request, issue=issue, test=test, evidence=evidence, ci_commit=commit)
