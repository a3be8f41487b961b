"""Put a test on the service's agenda."""

from sqlalchemy.orm import Session

from triage.errors import InputError
from triage.investigation.dossier import Request
from triage.investigation.rounds import row_for
from triage.investigation.stages import Stage
from triage.issues.model import DisabledTest, Issue
from triage.service.core import Service
from triage.store.agenda import ASKED_FOR, entry_of, wake
from triage.store.dispatches import withdraw
from triage.store.investigations import queue
from triage.store.reading import request_of
from triage.store.tables import InvestigationRow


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
