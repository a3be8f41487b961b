"""`verify`: the whole gate, on our own pull request or on anyone's."""

import re
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import select

from triage.conversation.places import open_places
from triage.errors import InputError
from triage.github.faults import BadTokenError
from triage.github.pulls import FetchedPullRequest, fetch_pull_request
from triage.investigation.dossier import Request
from triage.investigation.intake import read_issue
from triage.investigation.rounds import row_for
from triage.investigation.stages import Stage
from triage.issues.model import Issue
from triage.proof.checks import Submission
from triage.reports import replies, reruns
from triage.reports.document import Block
from triage.reports.markdown import markdown
from triage.reports.reviews import review_blocks
from triage.review.judging import check_safe, keep, verdict_on
from triage.review.turns import SETTLED, Refused, Turn
from triage.service.core import Service
from triage.service.requests import ask_again
from triage.store.agenda import ASKED_FOR, wake
from triage.store.commands import CommandRow, answer
from triage.store.database import reading
from triage.store.investigations import queue

MOST_ISSUES_READ = 5
_FIXES = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
    r"(?:(?P<named>[\w.-]+/[\w.-]+)?#|https://[^/\s]+/(?P<linked>[\w.-]+/[\w.-]+)/issues/)"
    r"(?P<number>\d{1,10})\b",
    re.IGNORECASE,
)


def verify(turn: Turn, command: CommandRow) -> list[Block]:
    standing = turn.work.standing()
    if standing.dossier.request.submission:
        with turn.storing() as (session, _):
            turn.row(session).verdict = "accepted" if standing.fix else "refused"
            turn.row(session).patch_id = next((a.id for a in standing.dossier.attempts), None)
        return reruns.verified(standing)
    if (current := standing.current) is None:
        raise Refused(replies.NO_PATCH)
    context = turn.context()
    if current.author != "recipe":
        check_safe(context)
    judgement = verdict_on(context, standing, current, thorough=True)
    with turn.storing() as (session, row):
        row_of_turn = turn.row(session)
        row_of_turn.patch_id = current.id
        row_of_turn.verdict = "accepted" if judgement.accepted else "refused"
        # An unchanged verdict leaves the patch alone, and with it any approval of its text.
        # So does a machine on which nothing could be shown.
        shown = not context.moved or any(check.passed is not None for check in judgement.checks)
        if shown and judgement.accepted != current.accepted:
            others = tuple(part.id for part in standing.parts[1:])
            again = replace(current, id=None, stands=True, shared_with=others, base=standing.base)
            row_of_turn.patch_id = keep(session, row, again.judged(judgement), turn.actor).id
    return review_blocks(judgement, turn.work.standing())


def start_verifications(service: Service) -> None:
    """Give each `verify` on someone else's pull request an investigation, which answers it."""
    adrift = select(CommandRow).filter_by(investigation_id=None, name="verify", answered_at=None)
    with reading(service.database) as session:
        commands = session.scalars(adrift.order_by(CommandRow.id)).all()
    for command in commands:
        try:
            request = _request(service, command)
        except BadTokenError:
            raise
        except (InputError, Refused) as error:
            with service.database.begin() as session:
                answer(session, command.id, markdown(replies.not_done(str(error))), refused=True)
            continue
        with service.database.begin() as session:
            row = row_for(session, (request.repository or "").lower(), request)
            if not row.stage:
                queue(session, row, request, "asked to verify a pull request", command.actor)
            elif row.stage in (*SETTLED, Stage.STOPPED):
                ask_again(session, row, "asked to verify it again", command.actor)
            session.get_one(CommandRow, command.id).investigation_id = row.id
            wake(session, row.id, ASKED_FOR)


def _request(service: Service, command: CommandRow) -> Request:
    comment = command.comment
    place = open_places(service).get(comment.repository) if comment else None
    if not (comment and place and place.source):
        raise Refused(reruns.NOT_SERVED)
    pull = fetch_pull_request(comment.url.partition("#")[0], service.settings)
    words = (pull.title, pull.body, *pull.commit_messages)
    submission = Submission(pull.diff, words, commit=pull.head_commit)
    issue = _disable_issue(service, pull, place.source)
    test = issue.tests[0] if issue else None
    return Request("", (), "", place.source, issue, test, submission=submission)


def _disable_issue(service: Service, pull: FetchedPullRequest, source: str) -> Issue | None:
    """The first that it says it fixes. Only the project's own trackers are read."""
    trackers = [
        name
        for name in service.configuration.served
        if (service.repository(name)[0] or "").lower() == source.lower()
    ]
    body = re.sub(r"(?s)<!--.*?-->", "", pull.body)
    for found in list(_FIXES.finditer(f"{pull.title}\n{body}"))[:MOST_ISSUES_READ]:
        tracker = (found["named"] or found["linked"] or pull.repository).lower()
        if tracker in trackers:
            # Then it is some other kind of issue, or none.
            with suppress(InputError):
                return read_issue(f"{tracker}#{found['number']}", service.settings)
    return None
