import pytest

from tests.standin_github.basics import BOT
from triage.service.comments.markers import marker_for
from triage.service.comments.outbox import send_all
from triage.store.tables.messages import MessageRow, queue_message
from triage.store.tables.threads import ThreadRole


def tell(talk, key, body, issue=None, reply_to=None):
    issue = issue or talk.pull
    with talk.site.service.database.begin() as session:
        queue_message(session, key, issue.repository.name, issue.number, body, reply_to)


def said(issue):
    return [comment.body.partition("\n")[0] for comment in issue.bot_comments]


def test_a_status_comment_is_edited_in_place_and_comes_back_if_deleted(either_way):
    talk = either_way
    talk.pull.comment(f"Mine\n{marker_for('status:1')}", by="forger")
    for body in ("One", "One", "Two"):
        tell(talk, "status:1", body)
        tell(talk, "note", "Note")
        talk.catch_up()
    assert said(talk.pull) == ["Two", "Note"]
    assert [write.split()[0] for write in talk.github.writes] == ["POST", "POST", "PATCH"]
    for comment in talk.pull.bot_comments:
        comment.delete("maintainer")
    talk.catch_up()
    assert said(talk.pull) == ["Two"]


def test_a_write_that_landed_before_a_crash_is_not_made_again(talk, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    tell(talk, "status:1", "Old")
    talk.github.faults.fail_after_succeeding("POST", "/comments$")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("triage.service.comments.outbox.edit", crash)
        send_all(talk.site.service)
    tell(talk, "status:1", "New\n" + "long\n" * 20_000)
    send_all(talk.site.service)
    assert said(talk.pull) == ["New"]


def test_a_failing_thread_keeps_its_order_and_holds_up_no_other(talk):
    other = talk.ours(talk.site.fork.open_issue("Report", by=BOT), ThreadRole.TRACKING)
    gone = talk.pull.inline("note.txt", 1, "Deleted before the answer")
    gone.delete()
    tell(talk, "a", "First")
    tell(talk, "b", "Second", reply_to=gone.id)
    tell(talk, "c", "Elsewhere", other)
    talk.github.faults.fail("POST", "/issues/1/comments$", times=4)
    send_all(talk.site.service)
    assert (said(talk.pull), said(other)) == ([], ["Elsewhere"])
    send_all(talk.site.service)
    assert (said(talk.pull), talk.troubles) == (["First", "Second"], {})


def test_a_locked_thread_is_given_up_on_and_a_rate_limit_is_waited_out(talk):
    faults, service = talk.github.faults, talk.site.service
    faults.fail("POST", "/comments$", 403, message="Unable to create comment: issue is locked.")
    tell(talk, "a", "First")
    send_all(service)
    (message,) = talk.site.rows(MessageRow, unsent=False)
    assert "locked" in message.refusal
    assert "locked" in talk.troubles["trouble:comments (reviewer/widgets#1)"]

    faults.exhaust_rate_limit()
    tell(talk, "b", "Second")
    tell(talk, "c", "Third", talk.site.issue)
    before = len(talk.github.requests)
    send_all(service)
    send_all(service)
    assert len(talk.github.requests) == before + 1
    assert len(talk.site.rows(MessageRow, unsent=True)) == 2


def test_without_publish_a_command_is_obeyed_and_nothing_is_written(talk):
    talk.site.configure(publish=False)
    talk.pull.comment("/agent pause")
    tell(talk, "a", "On the disable issue", talk.site.issue)
    talk.catch_up()
    assert (talk.paused, talk.github.writes) == (True, [])
    assert {row.refusal for row in talk.site.rows(MessageRow)} == {
        "publish is off for its repository"
    }
