"""`verify`: the whole gate, on our own pull request or on anyone's."""

from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.results import Request
from triage.analysis.facts.stages import IN_A_ROUND, Stage
from triage.analysis.gate.checks import Submission
from triage.base.codec import digest, dump, load
from triage.base.document import Block
from triage.base.errors import InputError
from triage.github.errors import BadTokenError
from triage.github.pull_diffs import fetch_pull_request
from triage.investigation.rounds import row_for
from triage.reports import replies, verifications
from triage.reports.markdown import markdown
from triage.reports.patch_review import review_blocks, why_unfinished
from triage.reports.verifications import LeftOut
from triage.service.commands.permissions import repository_scopes
from triage.service.review.cited_issues import cited_by
from triage.service.review.iterations import (
    REVIEWABLE,
    ActiveIteration,
    Refused,
    commit_asked_about,
)
from triage.service.review.patch_gate import judge_for_group, require_sandbox, store_patch
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.requests import request_new_round
from triage.service.runtime.state import Service, Waiting
from triage.store.database import read_session
from triage.store.queries.investigations import load_investigation
from triage.store.queries.transitions import queue_round
from triage.store.tables.agenda import REQUESTED_PRIORITY, wake
from triage.store.tables.commands import CommandRow, answer_command
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.marks import get_mark, set_mark


@dataclass(frozen=True)
class _Scope:
    """Of the review of someone's pull request: an investigation for each test that it cites."""

    investigations: tuple[int, ...]
    left_out: tuple[LeftOut, ...] = ()


def verify(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    if turn.ctx.request().submission:
        return _of_anothers_pull(turn)
    about = commit_asked_about(turn, command)
    return [*judge_again(turn), *about]


def judge_again(turn: ActiveIteration) -> list[Block]:
    investigation = turn.ctx.investigation()
    if (current := investigation.current) is None:
        raise Refused(replies.NO_PATCH)
    context = turn.context()
    if current.author != "recipe":
        require_sandbox(context)
    judgement = judge_for_group(context, investigation, current, thorough=True)
    with turn.storing() as (session, row):
        row_of_turn = turn.row(session)
        row_of_turn.patch_id = current.id
        row_of_turn.verdict = "accepted" if judgement.accepted else "refused"
        # An unchanged verdict leaves the patch alone, and with it any approval of its text.
        # So does a machine on which nothing could be shown.
        shown = not context.moved or any(check.passed is not None for check in judgement.checks)
        if shown and (judgement.accepted != current.accepted or why_unfinished(current)):
            others = tuple(part.id for part in investigation.parts[1:])
            again = replace(
                current, id=None, stands=True, shared_with=others, base=investigation.base
            )
            row_of_turn.patch_id = store_patch(session, row, again.judged(judgement), turn.actor).id
    return review_blocks(judgement, turn.ctx.investigation())


def _scope_mark(request: Request) -> str:
    return f"review:verify:{digest(request.repository, request.submission)}"


def _scope_of(session: Session, number: int, request: Request) -> _Scope:
    if stored := get_mark(session, _scope_mark(request)):
        return load(_Scope, stored)
    # `triage verify` began it.
    issue = request.issue
    if not (issue and (others := [test.name for test in issue.tests if test != request.test])):
        return _Scope((number,))
    rest = LeftOut(issue.repository or "", issue.number, verifications.NOT_ASKED, tuple(others))
    return _Scope((number,), (rest,))


def pass_on(ctx: ReconcileContext, command: CommandRow) -> bool:
    """A `verify` goes on to a test that is still under way, so that the last one answers it."""
    request = ctx.request()
    if command.name != "verify" or request.submission is None:
        return False
    with ctx.service.database.begin() as session:
        for number in _scope_of(session, ctx.id, request).investigations:
            if session.get_one(InvestigationRow, number).stage in IN_A_ROUND:
                session.get_one(CommandRow, command.id).investigation_id = number
                wake(session, number, REQUESTED_PRIORITY)
                return True
    return False


def _of_anothers_pull(turn: ActiveIteration) -> list[Block]:
    ctx, own = turn.ctx, turn.ctx.investigation().facts
    with read_session(ctx.service.database) as session:
        scope = _scope_of(session, ctx.id, own.request)
        standings = [load_investigation(session, number) for number in scope.investigations]
    if any(investigation.stage in IN_A_ROUND for investigation in standings):
        raise Waiting(None, 0)
    with turn.storing() as (session, _):
        turn.row(session).verdict = verifications.overall(standings, scope.left_out)
        turn.row(session).patch_id = next((attempt.id for attempt in own.attempts), None)
    return verifications.verified(standings, scope.left_out)


def start_verifications(service: Service) -> None:
    """Give each `verify` on someone else's pull request its investigations, which answer it."""
    adrift = select(CommandRow).filter_by(investigation_id=None, name="verify", answered_at=None)
    with read_session(service.database) as session:
        commands = session.scalars(adrift.order_by(CommandRow.id)).all()
    for command in commands:
        try:
            requests, left_out = _requests(service, command)
        except BadTokenError:
            raise
        except (InputError, Refused) as error:
            with service.database.begin() as session:
                answer_command(
                    session, command.id, markdown(replies.not_done(str(error))), refused=True
                )
            continue
        with service.database.begin() as session:
            numbers = [_started(session, request, command.actor) for request in requests]
            scope = _Scope(tuple(dict.fromkeys(numbers)), tuple(left_out))
            set_mark(session, _scope_mark(requests[0]), dump(scope))
            session.get_one(CommandRow, command.id).investigation_id = numbers[0]


def _started(session: Session, request: Request, actor: str) -> int:
    row = row_for(session, (request.repository or "").lower(), request)
    if not row.stage:
        queue_round(session, row, request, "asked to verify a pull request", actor)
    elif row.stage in (*REVIEWABLE, Stage.STOPPED):
        request_new_round(session, row, "asked to verify it again", actor)
    wake(session, row.id, REQUESTED_PRIORITY)
    return row.id


def _requests(service: Service, command: CommandRow) -> tuple[list[Request], list[LeftOut]]:
    comment = command.comment
    place = repository_scopes(service).get(comment.repository) if comment else None
    if not (comment and place and place.source):
        raise Refused(verifications.NOT_SERVED)
    pull = fetch_pull_request(comment.url.partition("#")[0], service.settings)
    words = (pull.title, pull.body, *pull.commit_messages)
    submission = Submission(pull.diff, words, commit=pull.head_commit)
    bare = Request("", (), "", place.source, submission=submission)
    cited = cited_by(service, pull, place.source)
    requests = [replace(bare, issue=issue, test=test) for issue, test in cited.tests]
    return requests or [bare], cited.left_out
