"""`lgtm`: approve one commit and one text, and hand exactly those upstream."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.base.errors import InputError
from triage.github.branch_copy import DivergedError
from triage.github.client import GitHub
from triage.github.errors import BadTokenError, GoneError, UnavailableError
from triage.github.history import compare, last_actor
from triage.github.pull_requests import read_pull, update_pull
from triage.reports import upstream_notes as notes
from triage.reports.upstream_status import is_approved
from triage.reports.upstream_text import MOST_WORDS_CHARACTERS
from triage.service.runtime.context import ReconcileContext
from triage.service.upstream.offers import UNDER_REVIEW, published_draft, renew_offer
from triage.service.upstream.project_rules import needs_own_words
from triage.service.upstream.pull_request import send
from triage.service.upstream.threads import read_current_pull
from triage.store.database import read_session
from triage.store.tables.commands import CommandRow, answer_command
from triage.store.tables.landings import (
    ApprovalRow,
    OfferRow,
    approvals_of,
    last_approval,
    last_landing,
    void_approval,
)
from triage.store.tables.threads import ThreadRole, ThreadRow, thread_of, threads_of


class _Refusal(Exception):
    """Its text says why, and what to do."""


def lgtm(ctx: ReconcileContext, command: CommandRow) -> None:
    """Answers the command. It may be cut off and repeated anywhere."""
    if ctx.row().stage in UNDER_REVIEW:
        ctx.check_active()
    try:
        approval = _approve(ctx, command)
        send(ctx, approval)
    except _Refusal as refusal:
        _refuse(ctx, command, str(refusal))
    except DivergedError as error:
        _refuse(ctx, command, notes.diverged(error.branch, error.tip))
    except BadTokenError:
        raise
    except InputError as error:
        reason = error.reason if isinstance(error, UnavailableError) else str(error)
        _refuse(ctx, command, notes.rejected(reason))


def _refuse(ctx: ReconcileContext, command: CommandRow, reason: str) -> None:
    with ctx.service.database.begin() as session:
        void_approval(_approval_by(session, command), "it was refused")
        answer_command(session, command.id, notes.refusal(reason), refused=True)


def _approval_by(session: Session, command: CommandRow) -> ApprovalRow | None:
    return session.scalar(select(ApprovalRow).filter_by(command_id=command.id))


def _approve(ctx: ReconcileContext, command: CommandRow) -> ApprovalRow:
    database, repository = ctx.service.database, ctx.request().repository
    # Also for one that was begun before publishing was turned off.
    if not ctx.review_repo:
        raise _Refusal(notes.NOT_PUBLISHING)
    with read_session(database) as session:
        # It was given, and may be upstream already. If it has lapsed since, it is voided next.
        if begun := _approval_by(session, command):
            return begun
        draft, upstream = (
            published_draft(session, ctx.id),
            thread_of(session, ctx.id, ThreadRole.UPSTREAM),
        )
        earlier = last_approval(session, ctx.id)
    words = command.text.replace("\r\n", "\n").strip()
    if draft is None:
        raise _Refusal(notes.NO_DRAFT)
    if (stage := ctx.row().stage) not in UNDER_REVIEW:
        raise _Refusal(notes.not_in_review(stage))
    if repository is None:
        raise _Refusal(notes.NO_UPSTREAM)
    if needs_own_words(repository, ctx.section.upstream) and not any(map(str.isalpha, words)):
        raise _Refusal(notes.NO_WORDS)
    if len(words) > MOST_WORDS_CHARACTERS:
        raise _Refusal(notes.TOO_MANY_WORDS)
    github = ctx.service.github()
    # News of a push or a close may still be on its way.
    pull = read_current_pull(github, draft[0])
    if pull.state != "open":
        raise _Refusal(notes.NO_DRAFT)
    offer = renew_offer(database, ctx.id, ctx.section)
    if offer is None or offer.commit != pull.head_sha:
        raise _Refusal(notes.not_proved(pull.head_sha))
    _check_seen(command, offer, earlier)
    _check_base(github, repository, ctx.investigation().base)
    is_spent = upstream is not None and _is_spent(ctx, github, upstream)
    with database.begin() as session:
        approval = ApprovalRow(investigation_id=ctx.id, command_id=command.id, words=words)
        approval.approver, approval.commit = command.actor, offer.commit
        approval.title, approval.body = offer.title, offer.body
        approval.branch = _branch(session, ctx.id, draft[1].branch, is_spent=is_spent)
        session.add(approval)
    return approval


def _check_seen(command: CommandRow, offer: OfferRow, earlier: ApprovalRow | None) -> None:
    def came_later(change: datetime) -> bool:
        # Our own clock orders a queued command. A late one has only GitHub's, in whole seconds.
        return command.received_at < change or command.written_at < change.replace(microsecond=0)

    comment = command.comment
    reviewed = comment.details.get("commit") if comment and comment.kind == "review" else None
    if came_later(offer.commit_at) or reviewed not in (None, offer.commit):
        raise _Refusal(notes.commit_changed(offer.commit))
    if came_later(offer.text_at):
        raise _Refusal(notes.TEXT_CHANGED)
    # The outbox may be behind. A text that stands approved is shown upstream instead.
    was_shown = offer.shown_at is not None and offer.shown_at <= command.written_at
    if comment and not (was_shown or is_approved(earlier, offer)):
        raise _Refusal(notes.NOT_SHOWN)


def _check_base(github: GitHub, repository: str, base: str) -> None:
    """The command line may have proved the patch on a checkout with commits of its own."""
    main = github.repository(repository)["default_branch"]
    try:
        on_main = compare(github, repository, main, base).ahead_by == 0
    except GoneError:
        on_main = False
    if not on_main:
        raise _Refusal(notes.foreign_base(base, repository))


def _is_spent(ctx: ReconcileContext, github: GitHub, upstream: ThreadRow) -> bool:
    """Whether it has landed, so that another is needed. One that `stop` closed is reopened."""
    repository, number = upstream.repository, upstream.number
    if read_pull(github, repository, number).state == "open":
        return False
    with read_session(ctx.service.database) as session:
        landing = last_landing(session, ctx.id)
    if landing and landing.thread_id == upstream.id:
        return True
    if last_actor(github, repository, number, "closed") != github.login(repository):
        raise _Refusal(notes.closed_upstream(number))
    update_pull(github, repository, number, state="open")
    return False


def _branch(session: Session, number: int, draft_branch: str, *, is_spent: bool) -> str:
    if is_spent:
        earlier_pulls = sum(
            thread.role == ThreadRole.UPSTREAM for thread in threads_of(session, number)
        )
        return f"{draft_branch}-upstream-{earlier_pulls + 1}"
    earlier = approvals_of(session, number)
    return earlier[-1].branch if earlier else f"{draft_branch}-upstream"
