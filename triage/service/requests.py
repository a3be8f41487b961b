"""Put a test on the service's agenda."""

import logging
from dataclasses import replace

from sqlalchemy.orm import Session

from triage.errors import InputError
from triage.evidence.finder import find_evidence
from triage.investigation.dossier import Request
from triage.investigation.rounds import row_for
from triage.investigation.stages import Stage
from triage.investigation.trust import look_for_branch
from triage.issues.load import load_issues
from triage.issues.model import DisabledTest, Issue
from triage.service.core import Service
from triage.service.work import Work
from triage.store.agenda import ASKED_FOR, entry_of, wake
from triage.store.dispatches import withdraw
from triage.store.investigations import queue
from triage.store.reading import request_of
from triage.store.tables import InvestigationRow

_log = logging.getLogger(__name__)
# The tests of one sweep can share a fetch.
FRESH_SECONDS = 30


def ask_for(
    service: Service,
    session: Session,
    issue: Issue,
    test: DisabledTest,
    reason: str,
    actor: str,
    priority: int = ASKED_FOR,
) -> InvestigationRow:
    """The test's investigation. Only a new one is started."""
    name = service.repository(issue.repository)[0]
    if name is None:
        raise InputError("the issue does not say its repository; give its URL")
    request = Request("", (), "", name, issue, test)
    row = row_for(session, name.lower(), request)
    if not row.stage:
        row.test = "::".join(filter(None, (test.file, test.suite, test.name)))
        queue(session, row, request, reason, actor)
        wake(session, row.id, priority)
    return row


def ask_again(
    session: Session, row: InvestigationRow, reason: str, actor: str, priority: int = 0
) -> None:
    """Start another round, with the issue, its evidence and main as they are by then."""
    if row.stage != Stage.QUEUED:
        withdraw(session, row.id, reason)
        queue(session, row, request_of(session, row), reason, actor)
    entry_of(session, row.id).failures = 0
    wake(session, row.id, priority)


def as_it_is_now(work: Work) -> Request:
    request, settings = work.request(), work.service.settings
    source = work.service.source_for(request, 0 if work.row().round else FRESH_SECONDS)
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
    look_for_branch(source, commit, work.section)
    return replace(request, issue=issue, test=test, evidence=evidence, ci_commit=commit)
