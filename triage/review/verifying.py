"""`verify`: the whole gate, on our own pull request or on anyone's."""

from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.codec import digest, dump, load
from triage.conversation.places import open_places
from triage.errors import InputError
from triage.github.faults import BadTokenError
from triage.github.pulls import fetch_pull_request
from triage.investigation.dossier import Request
from triage.investigation.rounds import row_for
from triage.investigation.stages import IN_A_ROUND, Stage
from triage.proof.checks import Submission
from triage.reports import replies, verifications
from triage.reports.document import Block
from triage.reports.markdown import markdown
from triage.reports.reviews import review_blocks, why_unfinished
from triage.reports.verifications import LeftOut
from triage.review.citing import cited_by
from triage.review.judging import check_safe, keep, verdict_on
from triage.review.turns import SETTLED, Refused, Turn, commit_asked_about
from triage.service.core import Service, Waiting
from triage.service.requests import ask_again
from triage.service.work import Work
from triage.store.agenda import ASKED_FOR, wake
from triage.store.commands import CommandRow, answer
from triage.store.database import reading
from triage.store.investigations import queue
from triage.store.marks import mark, set_mark
from triage.store.reading import standing_of
from triage.store.tables import InvestigationRow


@dataclass(frozen=True)
class _Scope:
    """Of the review of someone's pull request: an investigation for each test that it cites."""

    investigations: tuple[int, ...]
    left_out: tuple[LeftOut, ...] = ()


def verify(turn: Turn, command: CommandRow) -> list[Block]:
    if turn.work.request().submission:
        return _of_anothers_pull(turn)
    about = commit_asked_about(turn, command)
    return [*judge_again(turn), *about]


def judge_again(turn: Turn) -> list[Block]:
    standing = turn.work.standing()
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
        if shown and (judgement.accepted != current.accepted or why_unfinished(current)):
            others = tuple(part.id for part in standing.parts[1:])
            again = replace(current, id=None, stands=True, shared_with=others, base=standing.base)
            row_of_turn.patch_id = keep(session, row, again.judged(judgement), turn.actor).id
    return review_blocks(judgement, turn.work.standing())


def _scope_mark(request: Request) -> str:
    return f"review:verify:{digest(request.repository, request.submission)}"


def _scope_of(session: Session, number: int, request: Request) -> _Scope:
    if stored := mark(session, _scope_mark(request)):
        return load(_Scope, stored)
    # `triage verify` began it.
    issue = request.issue
    if not (issue and (others := [test.name for test in issue.tests if test != request.test])):
        return _Scope((number,))
    rest = LeftOut(issue.repository or "", issue.number, verifications.NOT_ASKED, tuple(others))
    return _Scope((number,), (rest,))


def pass_on(work: Work, command: CommandRow) -> bool:
    """A `verify` goes on to a test that is still under way, so that the last one answers it."""
    request = work.request()
    if command.name != "verify" or request.submission is None:
        return False
    with work.service.database.begin() as session:
        for number in _scope_of(session, work.id, request).investigations:
            if session.get_one(InvestigationRow, number).stage in IN_A_ROUND:
                session.get_one(CommandRow, command.id).investigation_id = number
                wake(session, number, ASKED_FOR)
                return True
    return False


def _of_anothers_pull(turn: Turn) -> list[Block]:
    work, own = turn.work, turn.work.standing().dossier
    with reading(work.service.database) as session:
        scope = _scope_of(session, work.id, own.request)
        standings = [standing_of(session, number) for number in scope.investigations]
    if any(standing.stage in IN_A_ROUND for standing in standings):
        raise Waiting(None, 0)
    with turn.storing() as (session, _):
        turn.row(session).verdict = verifications.overall(standings, scope.left_out)
        turn.row(session).patch_id = next((attempt.id for attempt in own.attempts), None)
    return verifications.verified(standings, scope.left_out)


def start_verifications(service: Service) -> None:
    """Give each `verify` on someone else's pull request its investigations, which answer it."""
    adrift = select(CommandRow).filter_by(investigation_id=None, name="verify", answered_at=None)
    with reading(service.database) as session:
        commands = session.scalars(adrift.order_by(CommandRow.id)).all()
    for command in commands:
        try:
            requests, left_out = _requests(service, command)
        except BadTokenError:
            raise
        except (InputError, Refused) as error:
            with service.database.begin() as session:
                answer(session, command.id, markdown(replies.not_done(str(error))), refused=True)
            continue
        with service.database.begin() as session:
            numbers = [_started(session, request, command.actor) for request in requests]
            scope = _Scope(tuple(dict.fromkeys(numbers)), tuple(left_out))
            set_mark(session, _scope_mark(requests[0]), dump(scope))
            session.get_one(CommandRow, command.id).investigation_id = numbers[0]


def _started(session: Session, request: Request, actor: str) -> int:
    row = row_for(session, (request.repository or "").lower(), request)
    if not row.stage:
        queue(session, row, request, "asked to verify a pull request", actor)
    elif row.stage in (*SETTLED, Stage.STOPPED):
        ask_again(session, row, "asked to verify it again", actor)
    wake(session, row.id, ASKED_FOR)
    return row.id


def _requests(service: Service, command: CommandRow) -> tuple[list[Request], list[LeftOut]]:
    comment = command.comment
    place = open_places(service).get(comment.repository) if comment else None
    if not (comment and place and place.source):
        raise Refused(verifications.NOT_SERVED)
    pull = fetch_pull_request(comment.url.partition("#")[0], service.settings)
    words = (pull.title, pull.body, *pull.commit_messages)
    submission = Submission(pull.diff, words, commit=pull.head_commit)
    bare = Request("", (), "", place.source, submission=submission)
    cited = cited_by(service, pull, place.source)
    requests = [replace(bare, issue=issue, test=test) for issue, test in cited.tests]
    return requests or [bare], cited.left_out
