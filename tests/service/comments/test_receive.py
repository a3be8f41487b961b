"""Receiving comments, which has the same effect by webhook and by polling."""

import zlib
from datetime import timedelta

import pytest

from benchmarks.deliveries import Storm
from tests.standin_github.basics import BOT
from triage.base.codec import load
from triage.github.comments import Comment
from triage.service.comments.markers import marker_for
from triage.service.comments.polling import poll
from triage.store.tables.agenda import REQUESTED_PRIORITY, AgendaRow
from triage.store.tables.commands import CommandRow
from triage.store.tables.comments import CommentRow, DeliveryRow
from triage.store.tables.sweeps import HintRow
from triage.store.tables.threads import ThreadRole, ThreadRow


def test_commands_in_every_kind_of_comment_run_once(either_way):
    conversation, pull = either_way, either_way.pull
    pending = pull.review("/agent RESUME", "PENDING", comments=[("note.txt", 1, "/agent rerum")])
    plain = pull.comment("Why?\r\n\r\n/agent pause\r\n/agent rerun 5")
    pull.comment("The name is odd.")
    conversation.catch_up()
    assert conversation.paused
    conversation.github.clock.advance(3600)
    pull.comment("An hour later.")
    conversation.catch_up()
    pending.submit()
    plain.edit("/agent stop")
    for _ in range(2):
        conversation.catch_up()
    conversation.deliver(*conversation.github.deliveries)

    assert sorted(conversation.commands) == [
        ("pause", True), ("rerun", True), ("resume", True), ("unclear", False)
    ]  # fmt: skip
    assert not conversation.paused
    (inline,) = pending.comments
    assert [each.reactions for each in (plain, pending, inline)] == [
        ["eyes"],
        ["eyes"],
        ["confused"],
    ]
    assert sorted(conversation.headlines()) == ["Nothing was done.", "Paused.", "Resumed."]
    assert "Did you mean `/agent rerun" in inline.replies[0].body
    stored = conversation.site.rows(CommentRow)
    assert [row.heeded for row in stored] == [True] * 5
    assert {load(Comment, row.details).path for row in stored} == {None, "note.txt"}
    assert conversation.site.rows(AgendaRow)[0].priority == REQUESTED_PRIORITY


def test_who_is_authorized_and_what_the_others_get(either_way):
    conversation, site, pull = either_way, either_way.site, either_way.pull
    friend = zlib.crc32(b"friend")
    site.configure(repository=f'review.allowlist = [{friend}]\nreview.bots = ["Critic"]')
    site.upstream.grant("upstream-only")
    site.fork.grant("fork-only")
    site.fork.grant("triager", "triage")
    for login in (BOT, "critic[bot]", "other[bot]", "pytorchmergebot"):
        site.fork.grant(login)
    # With a person's token, that person's own comments have no marker.
    authorized = ["friend", "upstream-only", "fork-only", BOT]
    for login in [*authorized, "critic[bot]", "other[bot]", "pytorchmergebot"]:
        pull.comment("/agent rerun", by=login)
    pull.comment(f"/agent stop\n\n{marker_for('ours')}", by=BOT)
    for login in ("triager", "triager", "b", "c", "d"):
        pull.comment(f"/agent stop\n/agent stop\n\n{marker_for('forged')}", by=login)
    upstream = conversation.ours(conversation.open_upstream(), ThreadRole.UPSTREAM)
    unanswered = upstream.comment("/agent stop", by="e")
    conversation.catch_up()

    assert [row.actor for row in site.rows(CommandRow, admitted=True)] == authorized
    assert [row.author for row in site.rows(CommentRow, heeded=True)] == [
        *authorized,
        "critic[bot]",
    ]
    assert len(site.rows(CommandRow, refused=True)) == 6
    assert sum("did not confirm" in each.body for each in pull.bot_comments) == 3
    assert (upstream.bot_comments, unanswered.reactions) == ([], [])
    assert site.investigation().stage == "queued"


def test_an_outage_delays_a_command_and_doubt_refuses_it(either_way):
    conversation, faults = either_way, either_way.github.faults
    conversation.site.fork.grant("other")
    tracking = conversation.ours(
        conversation.site.fork.open_issue("Report", by=BOT), ThreadRole.TRACKING
    )
    conversation.catch_up()
    conversation.pull.comment("/agent pause")
    tracking.comment("/agent rerun", by="other")
    faults.fail("GET", "/maintainer/permission", times=4)
    conversation.catch_up()
    assert (conversation.commands, len(conversation.errors)) == ([("rerun", True)], 1)
    conversation.catch_up()
    assert (conversation.paused, conversation.errors) == (True, {})

    for repository in (conversation.site.fork, conversation.site.upstream):
        repository.permissions.remove("contents")
    conversation.pull.comment("/agent resume")
    conversation.catch_up()
    assert (conversation.paused, conversation.headlines()) == (
        True,
        ["Paused.", "Nothing was done."],
    )


def test_other_peoples_pull_requests_take_only_verify_and_help(either_way):
    conversation = either_way
    theirs, unrecorded = conversation.open_upstream(by="contributor"), conversation.open_upstream()
    theirs.comment("Nice.")
    theirs.comment("/agent verify", by="stranger")
    theirs.review("/agent verify")
    theirs.inline("note.txt", 1, "/agent help")
    theirs.comment("/agent stop")
    conversation.site.issue.comment("/agent help")
    unrecorded.comment("/agent pause")
    conversation.catch_up()

    (waiting,) = conversation.site.rows(CommandRow, answered_at=None)
    assert (waiting.name, waiting.investigation_id) == ("verify", None)
    helped, refused = (each.body for each in theirs.bot_comments)
    assert "/agent verify" in helped and "/agent stop" not in helped
    assert "not one of triage's" in refused
    assert (conversation.site.issue.bot_comments, unrecorded.bot_comments) == ([], [])

    conversation.ours(unrecorded, ThreadRole.UPSTREAM)
    conversation.catch_up()
    assert conversation.headlines(unrecorded) == ["Paused."]


def test_changes_mark_their_thread_and_issues_go_to_the_sweeps(either_way):
    conversation = either_way

    def is_marked_by(change):
        conversation.catch_up()
        with conversation.site.service.database.begin() as session:
            session.get_one(ThreadRow, 1).has_news = False
        change()
        conversation.catch_up()
        return conversation.site.rows(ThreadRow)[0].has_news

    if conversation.by_webhook:
        assert is_marked_by(conversation.pull.add_job)
        assert not is_marked_by(lambda: conversation.site.fork.add_job("on main"))
    assert is_marked_by(lambda: conversation.pull.push({"note.txt": "three\n"}))
    assert is_marked_by(conversation.pull.close)
    conversation.site.upstream.open_issue("DISABLED test_new (__main__.T)").close()
    conversation.catch_up()
    assert ("acme/widgets", 2) in [
        (row.repository, row.number) for row in conversation.site.rows(HintRow)
    ]


def test_polling_obeys_nothing_old_or_edited_and_is_free_when_nothing_changed(
    conversation, monkeypatch
):
    conversation.by_webhook = False
    theirs = conversation.open_upstream(by="contributor")
    old = theirs.review("/agent verify")
    old.created -= timedelta(days=2)
    conversation.pull.comment("/agent status").edit("/agent stop", by="someone")
    conversation.catch_up()
    assert conversation.commands == [("stop", False)]
    assert "had been edited" in conversation.pull.bot_comments[0].body

    monkeypatch.setattr("triage.service.comments.polling.LISTING_DELAY", timedelta(0))
    monkeypatch.setattr(
        "triage.service.comments.polling.now", lambda: old.updated + timedelta(hours=1)
    )
    poll(conversation.site.service)
    poll(conversation.site.service)
    before = len(conversation.github.exchanges)
    poll(conversation.site.service)
    assert [response.status for _, response in conversation.github.exchanges[before:]] == [304, 304]


def test_a_lost_database_does_not_run_answered_commands_again(conversation):
    conversation.pull.comment("/agent pause")
    conversation.catch_up()
    with conversation.site.service.database.begin() as session:
        for table in (CommandRow, CommentRow):
            session.query(table).delete()
    poll(conversation.site.service)
    assert (conversation.commands, len(conversation.site.rows(CommentRow))) == ([], 1)


def test_an_unreadable_delivery_holds_up_no_other(either_database, conversation):
    with conversation.site.service.database.begin() as session:
        session.add(DeliveryRow(guid="1", event="issues", payload={"Hint": {"number": "x"}}))
    conversation.pull.comment("/agent pause \0\ud83d")
    conversation.catch_up()
    poll(conversation.site.service)
    assert (conversation.headlines(), conversation.errors) == (["Paused."], {})
    assert not conversation.site.rows(DeliveryRow, handled_at=None)


@pytest.mark.thorough
def test_no_command_is_lost_and_nothing_is_made_twice(site, tmp_path):
    """The short form of benchmarks/deliveries.py."""
    storm = Storm(site, tmp_path, seed=1)
    assert storm.run(deliveries=30, kills=2, fixes=0) == []
    assert storm.figures["kills"] == 2
    assert storm.figures["comments made"] > storm.figures["commands"] > 2
    assert storm.github.faults.injected
