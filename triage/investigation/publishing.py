"""Put an investigation's proved patch up as a draft pull request."""

import re
from collections.abc import Callable

from sqlalchemy.orm import Session

from triage.git import Repository
from triage.github.publish import Proposal, publish
from triage.reports.pull_request import body_of, commit_message_of, title_of
from triage.settings import Settings
from triage.store.database import Database, reading
from triage.store.investigations import record_pull_request
from triage.store.reading import Standing, standing_of
from triage.store.tables import InvestigationRow, PullRequestRow


def _branch(standing: Standing) -> str:
    """Made from the issue and the test alone, so that another machine finds the same branch."""
    request = next(part for part in standing.parts if part.id == standing.id).dossier.request
    issue, test = request.issue, request.test
    assert issue is not None and test is not None
    name = re.sub(r"[^A-Za-z0-9_]+", "-", test.name)[:60].strip("-")
    mark = request.subject[:6]
    return "triage/" + "-".join(filter(None, (str(issue.number or ""), name, mark)))


def publish_fixes(
    database: Database,
    source: Repository,
    settings: Settings,
    numbers: list[int],
    review_repo: str,
    actor: str,
) -> None:
    """One pull request for each group of these investigations that has a proved patch."""
    with database.begin() as session:
        leads = dict.fromkeys(standing_of(session, number).id for number in numbers)
        standings = [standing_of(session, lead) for lead in leads]
    for standing in standings:
        if standing.fix:
            publish_fix(database, source, settings, standing, review_repo, actor)


def draft_of(session: Session, number: int, review_repo: str) -> PullRequestRow | None:
    pulls = session.get_one(InvestigationRow, number).pull_requests
    return next((pull for pull in reversed(pulls) if pull.repository == review_repo.lower()), None)


def publish_fix(
    database: Database,
    source: Repository,
    settings: Settings,
    standing: Standing,
    review_repo: str,
    actor: str,
    onto: str | None = None,
    before_push: Callable[[], None] | None = None,
    anew: bool = False,
) -> None:
    """`anew` opens another pull request, in place of one that is closed for good."""
    fix = standing.fix
    assert fix is not None
    with reading(database) as session:
        # Another test may lead the group by now, and its pull request must stay the same one.
        draft = draft_of(session, standing.id, review_repo)
    branch = draft.branch if draft else _branch(standing)
    proposal = Proposal(
        review_repo,
        f"{_branch(standing)}-after-{draft.number}" if draft and anew else branch,
        standing.base,
        fix.patch,
        title_of(standing),
        body_of(standing),
        commit_message_of(standing),
        onto,
    )
    pull = publish(settings, source, proposal, before_push)
    stored = PullRequestRow(repository=review_repo.lower(), number=pull.number, url=pull.url)
    stored.branch, stored.commit, stored.patch_id = pull.branch, pull.commit, fix.id or 0
    with database.begin() as session:
        record_pull_request(session, session.get_one(InvestigationRow, standing.id), stored, actor)
