"""Sending comments: once, in order, and despite errors."""

import pytest

from tests.standin_github.basics import BOT
from triage.service.comments.markers import marker_for
from triage.service.comments.outbox import send_all
from triage.store.tables.comments import CommentRow
from triage.store.tables.messages import MessageRow, queue_message
from triage.store.tables.threads import ThreadRole


def tell(conversation, key, body, issue=None, reply_to=None):
    issue = issue or conversation.pull
    to = CommentRow(repository=issue.repository.name, number=issue.number, thread_start=reply_to)
    with conversation.site.service.database.begin() as session:
        queue_message(session, key, to, body)


def said(issue):
    return [comment.body.partition("\n")[0] for comment in issue.bot_comments]


def test_a_status_comment_is_edited_in_place_and_comes_back_if_deleted(either_way):
    conversation = either_way
    conversation.pull.comment(f"Mine\n{marker_for('status:1')}", by="forger")
    for body in ("One", "One", "Two"):
        tell(conversation, "status:1", body)
        tell(conversation, "note", "Note")
        conversation.catch_up()
    assert said(conversation.pull) == ["Two", "Note"]
    assert [write.split()[0] for write in conversation.github.writes] == ["POST", "POST", "PATCH"]
    for comment in conversation.pull.bot_comments:
        comment.delete("maintainer")
    conversation.catch_up()
    assert said(conversation.pull) == ["Two"]


def test_a_write_that_landed_before_a_crash_is_not_made_again(conversation, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    tell(conversation, "status:1", "Old")
    conversation.github.faults.fail_after_succeeding("POST", "/comments$")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("triage.service.comments.outbox.edit", crash)
        send_all(conversation.site.service)
    tell(conversation, "status:1", "New\n" + "long\n" * 20_000)
    send_all(conversation.site.service)
    assert said(conversation.pull) == ["New"]


def test_a_failing_thread_keeps_its_order_and_holds_up_no_other(conversation):
    other = conversation.ours(
        conversation.site.fork.open_issue("Report", by=BOT), ThreadRole.TRACKING
    )
    gone = conversation.pull.inline("note.txt", 1, "Deleted before the answer")
    gone.delete()
    tell(conversation, "a", "First")
    tell(conversation, "b", "Second", reply_to=gone.id)
    tell(conversation, "c", "Elsewhere", other)
    conversation.github.faults.fail("POST", "/issues/1/comments$", times=4)
    send_all(conversation.site.service)
    assert (said(conversation.pull), said(other)) == ([], ["Elsewhere"])
    send_all(conversation.site.service)
    assert (said(conversation.pull), conversation.errors) == (["First", "Second"], {})


def test_a_locked_thread_is_given_up_on_and_a_rate_limit_is_waited_out(conversation):
    faults, service = conversation.github.faults, conversation.site.service
    faults.fail("POST", "/comments$", 403, message="Unable to create comment: issue is locked.")
    tell(conversation, "a", "First")
    send_all(service)
    (message,) = conversation.site.rows(MessageRow, unsent=False)
    assert "locked" in message.refusal
    assert "locked" in conversation.errors["trouble:comments (reviewer/widgets#1)"]

    faults.exhaust_rate_limit()
    tell(conversation, "b", "Second")
    tell(conversation, "c", "Third", conversation.site.issue)
    before = len(conversation.github.requests)
    send_all(service)
    send_all(service)
    assert len(conversation.github.requests) == before + 1
    assert len(conversation.site.rows(MessageRow, unsent=True)) == 2


def test_without_publish_a_command_is_obeyed_and_nothing_is_written(conversation):
    conversation.site.configure(publish=False)
    conversation.pull.comment("/agent pause")
    tell(conversation, "a", "On the disable issue", conversation.site.issue)
    conversation.catch_up()
    assert (conversation.paused, conversation.github.writes) == (True, [])
    assert {row.refusal for row in conversation.site.rows(MessageRow)} == {
        "publish is off for its repository"
    }
