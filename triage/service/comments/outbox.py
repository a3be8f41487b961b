"""Send reactions and comments to GitHub: each once, and in order within a thread."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from triage.base.codec import load
from triage.github.client import GitHub
from triage.github.comments import Comment
from triage.github.conversation import edit, post, react, reply
from triage.github.errors import GoneError, OutageError, UnavailableError
from triage.github.users import user_from
from triage.reports.markdown import within_limit
from triage.service.commands.permissions import may_write
from triage.service.comments.markers import marker_for
from triage.service.runtime.state import Service
from triage.service.runtime.task_errors import TaskErrors
from triage.service.upstream.offers import record_offer_shown
from triage.store.database import read_session
from triage.store.tables.comments import CommentRow, comments_awaiting_reaction
from triage.store.tables.messages import MessageRow, unsent_messages

_NOT_PUBLISHING = "publish is off for its repository"
_log = logging.getLogger(__name__)


def send_all(service: Service) -> None:
    """Send the queued reactions and comments. This is a periodic task."""
    with read_session(service.database) as session:
        messages = unsent_messages(session)
    errors = TaskErrors(service, "comments")
    _send_reactions(service, errors)
    for message in messages:
        errors.attempt(_subject(message), partial(_send, service, errors, message.id))
        # Writes are a second apart, and a reaction should not wait for a long queue of them.
        _send_reactions(service, errors)


def _subject(row: MessageRow | CommentRow) -> str:
    return f"{row.repository}#{row.number}"


def _send_reactions(service: Service, errors: TaskErrors) -> None:
    with read_session(service.database) as session:
        rows = comments_awaiting_reaction(session)
    for row in rows:
        errors.attempt(f"reactions in {_subject(row)}", partial(_react, service, row))


def _react(service: Service, row: CommentRow) -> None:
    with read_session(service.database) as session:
        allowed = may_write(service, session, row.repository, row.number)
    if allowed and row.reaction:
        _try_write(partial(react, service.github(), load(Comment, row.details), row.reaction))
    with service.database.begin() as session:
        session.get_one(CommentRow, row.id).reaction = None


def _send(service: Service, errors: TaskErrors, message_id: int) -> None:
    with read_session(service.database) as session:
        message = session.get_one(MessageRow, message_id)
        allowed = may_write(service, session, message.repository, message.number)
    refusal: str | None = _NOT_PUBLISHING
    if allowed and (refusal := _try_write(partial(_write, service.github(), message))):
        errors.note(_subject(message), f"a comment was given up on: {refusal}")
    with service.database.begin() as session:
        stored = session.get_one(MessageRow, message_id)
        if _subject(stored) == _subject(message):
            stored.comment_id, stored.url = message.comment_id, message.url
            stored.written_at = message.written_at
            if stored.body == message.body:
                stored.unsent, stored.refusal = False, refusal
        if refusal is None:
            record_offer_shown(session, message)


def _try_write(write: Callable[[], None]) -> str | None:
    """Write to GitHub. Return the reason if it will never accept that, as in a locked thread."""
    try:
        write()
    except UnavailableError as error:
        # The limit on creating content is reported as invalid input.
        if "too quickly" in error.reason:
            raise OutageError("write to GitHub", error.reason) from None
        _log.warning(str(error))
        return error.reason
    return None


def _write(github: GitHub, message: MessageRow) -> None:
    """Post or edit a message's comment, and set the message's comment id, URL and time."""
    marker = marker_for(message.key)
    body = f"{within_limit(message.body).rstrip()}\n\n{marker}"
    if message.comment_id:
        with suppress(GoneError):
            stub = _comment_stub(message, message.comment_id)
            message.written_at = edit(github, stub, body).updated
            return
    # An earlier attempt may have landed, and with an older body.
    comment = edit(github, _post(github, message, body, marker), body)
    message.comment_id, message.url, message.written_at = comment.id, comment.url, comment.updated


def _post(github: GitHub, message: MessageRow, body: str, marker: str) -> Comment:
    if message.reply_to:
        # If the inline thread has been deleted, the conversation will do.
        with suppress(GoneError):
            return reply(github, _comment_stub(message, message.reply_to), body, marker=marker)
    return post(github, message.repository, message.number, body, marker=marker)


def _comment_stub(message: MessageRow, comment_id: int) -> Comment:
    """Return a Comment with only enough in it to address the real one."""
    at, url = message.created_at, message.url or _subject(message)
    where = (message.repository, message.number)
    comment = Comment(*where, "conversation", comment_id, "", user_from(None), "", url, at, at)
    return replace(comment, kind="inline") if message.reply_to else comment
