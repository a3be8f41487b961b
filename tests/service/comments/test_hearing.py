"""What a webhook brings, polling brings too, and the same is made of it."""

import zlib
from datetime import timedelta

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
    talk, pull = either_way, either_way.pull
    pending = pull.review("/agent RESUME", "PENDING", comments=[("note.txt", 1, "/agent rerum")])
    plain = pull.comment("Why?\r\n\r\n/agent pause\r\n/agent rerun 5")
    pull.comment("The name is odd.")
    talk.catch_up()
    assert talk.paused
    talk.github.clock.advance(3600)
    pull.comment("An hour later.")
    talk.catch_up()
    pending.submit()
    plain.edit("/agent stop")
    for _ in range(2):
        talk.catch_up()
    talk.deliver(*talk.github.deliveries)

    assert sorted(talk.commands) == [
        ("pause", True), ("rerun", True), ("resume", True), ("unclear", False)
    ]  # fmt: skip
    assert not talk.paused
    (inline,) = pending.comments
    assert [each.reactions for each in (plain, pending, inline)] == [
        ["eyes"],
        ["eyes"],
        ["confused"],
    ]
    assert sorted(talk.headlines()) == ["Nothing was done.", "Paused.", "Resumed."]
    assert "Did you mean `/agent rerun" in inline.replies[0].body
    stored = talk.site.rows(CommentRow)
    assert [row.heeded for row in stored] == [True] * 5
    assert {load(Comment, row.details).path for row in stored} == {None, "note.txt"}
    assert talk.site.rows(AgendaRow)[0].priority == REQUESTED_PRIORITY


def test_who_is_obeyed_and_what_the_others_get(either_way):
    talk, site, pull = either_way, either_way.site, either_way.pull
    friend = zlib.crc32(b"friend")
    site.configure(repository=f'review.allowlist = [{friend}]\nreview.bots = ["Critic"]')
    site.upstream.grant("upstream-only")
    site.fork.grant("fork-only")
    site.fork.grant("triager", "triage")
    for login in (BOT, "critic[bot]", "other[bot]", "pytorchmergebot"):
        site.fork.grant(login)
    # With a person's token, that person's own comments have no marker.
    obeyed = ["friend", "upstream-only", "fork-only", BOT]
    for login in [*obeyed, "critic[bot]", "other[bot]", "pytorchmergebot"]:
        pull.comment("/agent rerun", by=login)
    pull.comment(f"/agent stop\n\n{marker_for('ours')}", by=BOT)
    for login in ("triager", "triager", "b", "c", "d"):
        pull.comment(f"/agent stop\n/agent stop\n\n{marker_for('forged')}", by=login)
    upstream = talk.ours(talk.open_upstream(), ThreadRole.UPSTREAM)
    unanswered = upstream.comment("/agent stop", by="e")
    talk.catch_up()

    assert [row.actor for row in site.rows(CommandRow, admitted=True)] == obeyed
    assert [row.author for row in site.rows(CommentRow, heeded=True)] == [*obeyed, "critic[bot]"]
    assert len(site.rows(CommandRow, refused=True)) == 6
    assert sum("did not confirm" in each.body for each in pull.bot_comments) == 3
    assert (upstream.bot_comments, unanswered.reactions) == ([], [])
    assert site.investigation().stage == "queued"


def test_an_outage_delays_a_command_and_doubt_refuses_it(either_way):
    talk, faults = either_way, either_way.github.faults
    talk.site.fork.grant("other")
    tracking = talk.ours(talk.site.fork.open_issue("Report", by=BOT), ThreadRole.TRACKING)
    talk.catch_up()
    talk.pull.comment("/agent pause")
    tracking.comment("/agent rerun", by="other")
    faults.fail("GET", "/maintainer/permission", times=4)
    talk.catch_up()
    assert (talk.commands, len(talk.troubles)) == ([("rerun", True)], 1)
    talk.catch_up()
    assert (talk.paused, talk.troubles) == (True, {})

    for repository in (talk.site.fork, talk.site.upstream):
        repository.permissions.remove("contents")
    talk.pull.comment("/agent resume")
    talk.catch_up()
    assert (talk.paused, talk.headlines()) == (True, ["Paused.", "Nothing was done."])


def test_other_peoples_pull_requests_take_only_verify_and_help(either_way):
    talk = either_way
    theirs, unrecorded = talk.open_upstream(by="contributor"), talk.open_upstream()
    theirs.comment("Nice.")
    theirs.comment("/agent verify", by="stranger")
    theirs.review("/agent verify")
    theirs.inline("note.txt", 1, "/agent help")
    theirs.comment("/agent stop")
    talk.site.issue.comment("/agent help")
    unrecorded.comment("/agent pause")
    talk.catch_up()

    (waiting,) = talk.site.rows(CommandRow, answered_at=None)
    assert (waiting.name, waiting.investigation_id) == ("verify", None)
    helped, refused = (each.body for each in theirs.bot_comments)
    assert "/agent verify" in helped and "/agent stop" not in helped
    assert "not one of triage's" in refused
    assert (talk.site.issue.bot_comments, unrecorded.bot_comments) == ([], [])

    talk.ours(unrecorded, ThreadRole.UPSTREAM)
    talk.catch_up()
    assert talk.headlines(unrecorded) == ["Paused."]


def test_changes_nudge_their_thread_and_issues_go_to_the_sweeps(either_way):
    talk = either_way

    def is_nudged_by(change):
        talk.catch_up()
        with talk.site.service.database.begin() as session:
            session.get_one(ThreadRow, 1).has_news = False
        change()
        talk.catch_up()
        return talk.site.rows(ThreadRow)[0].has_news

    if talk.by_webhook:
        assert is_nudged_by(talk.pull.add_job)
        assert not is_nudged_by(lambda: talk.site.fork.add_job("on main"))
    assert is_nudged_by(lambda: talk.pull.push({"note.txt": "three\n"}))
    assert is_nudged_by(talk.pull.close)
    talk.site.upstream.open_issue("DISABLED test_new (__main__.T)").close()
    talk.catch_up()
    assert ("acme/widgets", 2) in [(row.repository, row.number) for row in talk.site.rows(HintRow)]


def test_polling_obeys_nothing_old_or_edited_and_is_free_when_nothing_changed(talk, monkeypatch):
    talk.by_webhook = False
    theirs = talk.open_upstream(by="contributor")
    old = theirs.review("/agent verify")
    old.created -= timedelta(days=2)
    talk.pull.comment("/agent status").edit("/agent stop", by="someone")
    talk.catch_up()
    assert talk.commands == [("stop", False)]
    assert "had been edited" in talk.pull.bot_comments[0].body

    monkeypatch.setattr("triage.service.comments.polling.LISTING_DELAY", timedelta(0))
    monkeypatch.setattr(
        "triage.service.comments.polling.now", lambda: old.updated + timedelta(hours=1)
    )
    poll(talk.site.service)
    poll(talk.site.service)
    before = len(talk.github.exchanges)
    poll(talk.site.service)
    assert [response.status for _, response in talk.github.exchanges[before:]] == [304, 304]


def test_a_lost_database_does_not_run_answered_commands_again(talk):
    talk.pull.comment("/agent pause")
    talk.catch_up()
    with talk.site.service.database.begin() as session:
        for table in (CommandRow, CommentRow):
            session.query(table).delete()
    poll(talk.site.service)
    assert (talk.commands, len(talk.site.rows(CommentRow))) == ([], 1)


def test_an_unreadable_delivery_holds_up_no_other(either_database, talk):
    with talk.site.service.database.begin() as session:
        session.add(DeliveryRow(guid="1", event="issues", payload={"Hint": {"number": "x"}}))
    talk.pull.comment("/agent pause \0\ud83d")
    talk.catch_up()
    poll(talk.site.service)
    assert (talk.headlines(), talk.troubles) == (["Paused."], {})
    assert not talk.site.rows(DeliveryRow, handled_at=None)
