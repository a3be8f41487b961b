"""Take in a comment, once, whether a delivery or a poll brought it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from triage.analysis.facts.command_arguments import ParsedCommand, UnclearCommand
from triage.analysis.facts.command_parser import parse_comment
from triage.base.document import Block
from triage.github.client import GitHub
from triage.github.comments import Comment
from triage.github.pull_requests import read_pull
from triage.reports import command_refusals as wording
from triage.service.commands.intake import record, take, turn_down
from triage.service.commands.permissions import CommandScope, scope_at
from triage.service.comments.markers import marker_for, own_marker
from triage.service.runtime.state import Service
from triage.store.database import read_session
from triage.store.queries.transitions import lead_of
from triage.store.tables.commands import Channel, CommandRow, answer_key
from triage.store.tables.comments import CommentRow, as_json
from triage.store.tables.threads import ThreadRole, mark_thread_changed, thread_at
from triage.store.wakeups import Wakeup, notify

# In one thread. After that, people who are not obeyed get no answer there.
MOST_STRANGERS_ANSWERED = 3
_OUR_BRANCHES = "triage/"


def written_at(comment: Comment) -> datetime:
    """An inline comment that waited in a pending review counts from when that was submitted."""
    return comment.created if comment.edited else comment.updated


def receive_comment(
    service: Service, github: GitHub, comment: Comment, answered: Collection[str | None] = ()
) -> None:
    """`answered` holds the markers of our comments there, which outlast a lost database."""
    with read_session(service.database) as session:
        if _is_known(session, comment):
            return
        place = scope_at(service, session, comment.repository, comment.number)
    if place is None or own_marker(github, comment):
        return
    said = [] if place.is_machine(comment.author) else parse_comment(comment.body)
    if marker_for(answer_key(_key(comment, 0))) in answered:
        said = []
    if place.thread is None and not (said and _is_on_anothers_pull(github, comment)):
        return
    obeyed = place.authorizes(github, comment.author)
    with service.database.begin() as session:
        if not _is_known(session, comment):
            _store(session, place, comment, said, obeyed)


def is_on_a_pull(comment: Comment) -> bool:
    return comment.url.partition("#")[0].endswith(f"/pull/{comment.number}")


def _is_on_anothers_pull(github: GitHub, comment: Comment) -> bool:
    """One that we have opened and not yet recorded is read in full as soon as it is."""
    if not is_on_a_pull(comment):
        return False
    pull = read_pull(github, comment.repository, comment.number)
    by_us = pull.author.login.lower() == github.login(comment.repository).lower()
    return not (by_us and pull.head_ref.startswith(_OUR_BRANCHES))


def _is_known(session: Session, comment: Comment) -> bool:
    same = {"repository": comment.repository.lower(), "kind": comment.kind, "github_id": comment.id}
    return session.scalar(select(CommentRow.id).filter_by(**same)) is not None


def _key(comment: Comment, index: int) -> str:
    return f"{comment.repository.lower()}:{comment.key}:{index}"


def _store(
    session: Session,
    place: CommandScope,
    comment: Comment,
    said: Sequence[ParsedCommand | UnclearCommand],
    obeyed: bool,
) -> None:
    row = _row(comment, heeded=obeyed or place.is_review_bot(comment.author))
    thread = thread_at(session, comment.repository, comment.number)
    lead = lead_of(session, thread.investigation_id) if thread else None
    refusal: list[Block] | None = None
    quietly = False
    if not obeyed:
        refusal = wording.not_obeyed(comment.author.login, place.repositories)
        # Nothing is written upstream without a maintainer's command.
        at_home = thread is not None and thread.role != ThreadRole.UPSTREAM
        quietly = not (at_home and said and _may_answer_stranger(session, row))
    elif comment.edited:
        refusal, quietly = wording.was_edited(), thread is None
    session.add(row)
    if thread:
        mark_thread_changed(session, thread)
    for index, each in enumerate(said[:1] if refusal else said):
        command = CommandRow(key=_key(comment, index), actor=row.author, channel=Channel.GITHUB)
        command.comment, command.written_at = row, row.written_at
        if refusal:
            record(session, lead, command, each)
            turn_down(session, command, refusal, quietly=quietly)
        else:
            take(session, lead, command, each)
        if not quietly:
            row.reaction = "eyes" if command.admitted or row.reaction == "eyes" else "confused"
            notify(session, Wakeup.OUTBOX)


def _may_answer_stranger(session: Session, row: CommentRow) -> bool:
    """Each is told once."""
    earlier = (
        select(func.lower(CommentRow.author))
        .filter_by(repository=row.repository, number=row.number, heeded=False)
        .join(CommandRow, CommandRow.comment_id == CommentRow.id)
    )
    told = set(session.scalars(earlier.distinct()))
    return row.author.lower() not in told and len(told) < MOST_STRANGERS_ANSWERED


def _row(comment: Comment, heeded: bool) -> CommentRow:
    return CommentRow(
        repository=comment.repository.lower(),
        number=comment.number,
        kind=comment.kind,
        github_id=comment.id,
        thread_start=(comment.in_reply_to or comment.id) if comment.kind == "inline" else None,
        author=comment.author.login,
        heeded=heeded,
        body=comment.body,
        url=comment.url,
        details=as_json(comment),
        written_at=written_at(comment),
    )
