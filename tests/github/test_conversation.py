"""Reading, posting and editing comments."""

from datetime import timedelta

import pytest

from triage.base.errors import InputError
from triage.github import conversation
from triage.github.errors import GoneError, RateLimitError, UnavailableError
from triage.github.threads import review_threads
from triage.github.users import can_write

NAME = "acme/widgets"


def test_reads_all_three_kinds_and_knows_which_were_edited(github, api, pull):
    github.largest_page = 2
    pull.comment("First\r\nline")
    pull.comment("Typo", by="lint[bot]").edit("Mended")
    drafted = pull.review("Please", "PENDING", comments=[("a.py", 3, "Both", 2)])
    assert len(conversation.comments_on_pull(api, NAME, 1)) == 2
    drafted.submit("CHANGES_REQUESTED")
    drafted.comments[0].reply("Why?", by="guest").edit("Why so?")
    pull.review("Fine", "APPROVED").edit("/agent lgtm")

    read = {comment.body: comment for comment in conversation.comments_on_pull(api, NAME, 1)}
    assert {body: (c.kind, c.edited, c.state) for body, c in read.items()} == {
        "First\nline": ("conversation", False, None),
        "Mended": ("conversation", True, None),
        "Please": ("review", False, "changes_requested"),
        "Both": ("inline", False, None),
        "Why so?": ("inline", True, None),
        "/agent lgtm": ("review", True, "approved"),
    }
    both = read["Both"]
    assert (both.path, both.start_line, both.line, both.review_id) == ("a.py", 2, 3, drafted.id)
    assert both.diff_hunk.endswith("-two\n+2\n three")
    assert read["Why so?"].in_reply_to == both.id
    assert [body for body, comment in read.items() if comment.author.is_bot] == ["Mended"]


def test_an_unchanged_poll_is_free_and_an_edit_comes_back(github, api, pull):
    old = pull.comment("Old")
    github.clock.advance(120)
    since = github.clock.now() - timedelta(seconds=60)
    pull.inline("a.py", 2, "New")

    def poll():
        return [(c.number, c.body) for c in conversation.comments_since(api, NAME, since)]

    assert poll() == poll() == [(1, "New")]
    assert [response.status for _, response in github.exchanges] == [200, 200, 304, 304]
    old.edit("Edited")
    assert poll() == [(1, "Edited"), (1, "New")]


def test_a_full_page_that_gains_a_successor_is_not_taken_for_unchanged(github, api):
    issue = github.add_repository(NAME).open_issue("Busy")
    for count in (100, 101):
        while len(issue.comments) < count:
            issue.comment("More")
        assert len(conversation.comments_on_issue(api, NAME, 1)) == count


def test_a_push_moves_or_outdates_a_thread_and_it_can_be_resolved(github, api, pull):
    github.largest_page = 1
    changed, kept = pull.inline("a.py", 2, "Rename"), pull.inline("a.py", 4, "Keep")
    whole = pull.inline("a.py", None, "About the file")
    before = pull.head_sha
    pull.push(edits=[("a.py", "2", "deux\nzwei")])
    assert [
        (c.line, c.original_line, c.original_commit)
        for c in conversation.comments_on_pull(api, NAME, 1)
    ] == [(None, 2, before), (5, 4, before), (None, None, before)]

    changed.resolve()
    assert [(t.first_comment, t.resolved, t.resolved_by) for t in review_threads(api, NAME, 1)] == [
        (changed.id, True, "maintainer"),
        (kept.id, False, None),
        (whole.id, False, None),
    ]


def test_each_kind_gets_one_reaction_and_one_answer_through_outages(github, api, pull):
    first = pull.inline("a.py", 2, "Inline")
    asked = [pull.comment("<!-- a forged marker -->"), first.reply("More"), pull.review("Body")]
    read = conversation.comments_on_pull(api, NAME, 1)
    github.faults.randomly(1, outages=0.3, limits=0.05, retry_after=0, method="POST")
    for comment in [comment for comment in read if comment.id != first.id] * 2:
        conversation.react(api, comment)
        marker = f"<!-- {comment.key} -->"
        conversation.reply(api, comment, f"Done {marker}", marker=marker)
    assert github.faults.injected["502 after"] and github.faults.injected["502 before"]
    assert [comment.reactions for comment in asked] == [["eyes"]] * 3
    assert len(pull.bot_comments) == 3
    assert [reply.author for reply in first.replies] == ["maintainer", "triage-bot"]
    assert conversation.own_comment(api, read, "<!-- a forged marker -->") is None


def test_edits_in_place_only_what_differs(github, api):
    issue = github.add_repository(NAME).open_issue("Tracking")
    github.faults.fail_after_succeeding("POST", "/comments")
    status = conversation.post(api, NAME, 1, "<!-- status --> One", marker="<!-- status -->")
    status = conversation.edit(api, conversation.edit(api, status, "Two"), "Two\r\n")
    assert ([c.body for c in issue.comments], len(github.writes)) == (["Two"], 2)
    with pytest.raises(InputError, match="65,536 characters"):
        conversation.edit(api, status, "x" * 65_537)
    assert api.write("DELETE", f"/repos/{NAME}/issues/comments/{status.id}", "delete it") == {}
    with pytest.raises(GoneError):
        conversation.edit(api, status, "Three")
    issue.repository.permissions.remove("issues")
    with pytest.raises(UnavailableError, match="issues=write"):
        conversation.post(api, NAME, 1, "Four")


def test_graphql_reports_its_rate_limit_with_a_200(github, api):
    github.faults.exhaust_graphql_limit(reset=4_102_444_800)
    with pytest.raises(RateLimitError) as raised:
        review_threads(api, NAME, 1)
    assert raised.value.until.year == 2100


def test_says_who_can_write_or_that_it_cannot_tell(github, api):
    repo = github.add_repository(NAME)
    repo.grant("Keeper", "maintain")
    repo.grant("sorter", "triage")
    answers = [can_write(api, NAME, login) for login in ("Keeper", "sorter", "lint[bot]")]
    assert answers == [True, False, False]
    repo.permissions.remove("contents")
    assert can_write(api, NAME, "Keeper") is None
