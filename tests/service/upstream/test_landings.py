"""Landings, reverts and closes, from main's history."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from triage.analysis.facts.results import PatchAttempt
from triage.analysis.gate.checks import Waiver
from triage.analysis.jobs.arms import Arm, Run, Tally
from triage.analysis.jobs.trials import Conditions
from triage.github.errors import GoneError
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.thread_state import is_reopening, request_thread_update
from triage.service.upstream.after_landing import fix_held, record_disabled_again
from triage.service.upstream.landings import record_landings
from triage.service.upstream.main_history import Landing, LogEntry, find_landings
from triage.service.upstream.sync import act_on_threads, read_threads
from triage.store.queries.transitions import get_or_create, record_pull_request, store_attempt
from triage.store.tables.commands import CommandRow
from triage.store.tables.investigations import InvestigationRow, PullRequestRow, RunRow
from triage.store.tables.landings import ApprovalRow, LandingRow, last_landing
from triage.store.tables.threads import (
    ThreadRole,
    mark_thread_changed,
    record_thread,
    thread_at,
    thread_of,
)

URL = "https://github.com/acme/widgets/pull/12"
BY_BOT = f"Mend it (#12)\n\nPull Request resolved: {URL}\nApproved by: someone"
SYNCED = (
    f"Mend it\n\nPull Request resolved: {URL}\nDifferential Revision: D7\nfbshipit-source-id: f"
)


def sha(number):
    return str(number) * 40


@pytest.mark.parametrize(
    ("messages", "about", "expected"),
    [
        ([BY_BOT], {}, [(0, "merge-bot", None)]),
        (["Other", SYNCED], {}, [(1, "sync", None)]),
        (["Any words"], {"merged": True, "merge_commit": sha(0)}, [(0, "merge-button", None)]),
        (["Merged into a release branch"], {"merged": True, "merge_commit": sha(8)}, []),
        (["Pushed as it was"], {"head_sha": sha(0)}, [(0, "merge-bot", None)]),
        (["Mend it (#12)"], {}, [(0, "merge-bot", None)]),
        (["Instead of (#12)\n\nCloses #12", f"See {URL}"], {}, []),
        ([BY_BOT.replace("/12", "/123"), BY_BOT.replace("acme", "other")], {}, []),
        ([f"{BY_BOT}\n\nPull Request resolved: {URL}5"], {}, []),
        ([BY_BOT, f"Revert\n\nThis reverts commit {sha(0)[:9]}."], {}, [(0, "merge-bot", 1)]),
        ([BY_BOT, f"Revert\n\nThis reverts commit {sha(7)}."], {}, [(0, "merge-bot", None)]),
        ([BY_BOT, "Undo\n\nReverts acme/widgets#12"], {}, [(0, "merge-bot", 1)]),
        ([BY_BOT, "Undo\n\nReverts acme/widgets#123"], {}, [(0, "merge-bot", None)]),
        ([SYNCED, "Back out\n\nOriginal Phabricator Diff: D7"], {}, [(0, "sync", 1)]),
        (
            [BY_BOT, f"Undo\n\nReverted {URL} on behalf of x", BY_BOT],
            {},
            [(0, "merge-bot", 1), (2, "merge-bot", None)],
        ),
        (
            [
                BY_BOT,
                f"Undo\n\nThis reverts commit {sha(0)}.",
                f"Redo\n\nThis reverts commit {sha(1)}.",
            ],
            {},
            [(0, "merge-bot", 1), (2, "reland", None)],
        ),
        (
            [f"This reverts commit {sha(8)}.\n\n{BY_BOT}"],
            {"body": f"This reverts commit {sha(8)}.\r\n"},
            [(0, "merge-bot", None)],
        ),
    ],
)
def test_main_says_what_landed(messages, about, expected):
    pull = {"url": URL, "number": 12, "repository": "acme/widgets", "title": "Mend it"}
    pull |= {"state": "closed", "merged": False, "merge_commit": None, "head_sha": sha(9)}
    pull["body"] = ""
    entries = [LogEntry(sha(n), datetime.now(UTC), text) for n, text in enumerate(messages)]
    assert [
        (entries.index(found.commit), found.way, found.revert and entries.index(found.revert))
        for found in find_landings(SimpleNamespace(**pull | about), entries)
    ] == expected


@pytest.mark.parametrize(
    ("verdicts", "held"),
    [
        (["passed", "passed"], True),
        (["passed", "failed"], False),
        (["failed-otherwise"], False),
        (["skipped"], None),
        (["passed", "not-run"], None),
        ([], None),
    ],
)
def test_a_fix_holds_only_if_the_test_really_ran(verdicts, held):
    runs = tuple(Run(str(n), verdict) for n, verdict in enumerate(verdicts))
    assert fix_held([Tally(Arm("alone", Conditions("main", "python")), runs)]) is held


@pytest.mark.thorough
def test_a_sync_whose_commit_comes_late_lands_holds_and_is_disabled_again(review_of):
    review = review_of()
    site, pull = review.site, review.approve()
    before, landed = site.upstream.tip(), pull.land_by_sync()
    site.upstream.move("main", before)
    review.notice_changes()
    assert review.stage == "upstream" and "no commit from it so far" in review.status

    site.upstream.move("main", landed)
    review.wait(minutes=6)
    (landing,) = site.rows(LandingRow)
    assert (review.stage, landing.commit, landing.way) == ("landed", landed, "sync")
    runs = [run for run in site.rows(RunRow) if run.trial["conditions"]["commit"] == landed]
    assert runs and all(run.trial["conditions"]["before"] for run in runs)
    assert landing.held and f"passed {len(runs)} of {len(runs)} run" in landing.reason
    assert review.draft.state == "closed"

    with site.service.database.begin() as session:
        record_disabled_again(session, 1, site.issue.url)
    site.settle()
    assert site.rows(LandingRow)[0].held is False and "It did not hold." in review.status
    said = [comment.body for comment in review.draft.bot_comments]
    for words in ("has done its job", "Before that: On main"):
        assert sum(words in text for text in said if "pproved" not in text) == 1


def put_at(site, stage):
    with site.service.database.begin() as session:
        session.get(InvestigationRow, 1).stage = stage


@pytest.mark.parametrize(
    ("stage", "reverted", "after"),
    [
        *((stage, False, "landed") for stage in ("queued", "finished", "stopped")),
        ("finished", True, "finished"),
        ("upstream", True, "in-review"),
    ],
)
def test_a_skip_lands_at_any_stage_unless_it_has_gone_again(database, stage, reverted, after):
    commit, undoing = (LogEntry(sha(n), datetime.now(UTC), "") for n in (1, 2))
    skip = PatchAttempt("", "", "", waivers=(Waiver("really ran", "maintainer", "skip", ""),))
    with database.begin() as session:
        row = get_or_create(session, "identity", "investigate", "acme/widgets")
        row.stage, patch = stage, store_attempt(session, row, skip)
        session.flush()
        place = {"repository": "a/b", "number": 1, "url": "", "branch": "", "commit": ""}
        record_pull_request(session, row, PullRequestRow(**place, patch_id=patch.id), "triage")
        request_thread_update(session, row)
        found = Landing(commit, "sync", undoing if reverted else None)
        record_landings(session, thread_of(session, 1, ThreadRole.DRAFT), [found])
        landing = last_landing(session, 1)
        assert (row.stage, landing.is_skip, landing.is_pending) == (after, True, False)
        assert reverted or not is_reopening(session, 1)


def test_the_revert_of_an_earlier_fix_leaves_a_later_one_alone(database):
    first, second, undoing = (LogEntry(sha(n), datetime.now(UTC), "") for n in (1, 2, 3))
    with database.begin() as session:
        row = get_or_create(session, "identity", "investigate", "acme/widgets")
        for number, commit in enumerate((first, second), 1):
            row.stage = "upstream"
            thread = record_thread(session, row, ThreadRole.UPSTREAM, "a/b", number, "")
            record_landings(session, thread, [Landing(commit, "sync", None)])
        command = CommandRow(key="k", name="lgtm", actor="a", channel="cli")
        session.add(command)
        session.flush()
        texts = dict.fromkeys(("approver", "words", "commit", "title", "body", "branch"), "")
        ids = {"investigation_id": 1, "command_id": command.id, "thread_id": thread.id}
        session.add(approval := ApprovalRow(**texts, **ids, sent_at=second.at))
        record_landings(session, thread_at(session, "a/b", 1), [Landing(first, "sync", undoing)])
        assert (row.stage, approval.voided_at) == ("landed", None)


@pytest.mark.thorough
def test_a_test_that_is_disabled_after_a_revert_is_not_said_to_have_broken_its_fix(review_of):
    review = review_of()
    site, pull = review.site, review.approve()
    pull.merge()
    review.notice_changes()
    pull.revert()
    with site.service.database.begin() as session:
        record_disabled_again(session, 1, site.issue.url)
    site.settle()
    assert "Reverted." in review.status
    assert not [each for each in review.draft.bot_comments if "did not hold" in each.body]


def turn_into_a_skip(review):
    site = review.site
    fix, waiver = site.investigation().fix, Waiver("really ran", "maintainer", "skip", "")
    skip = replace(fix, id=None, patch=fix.patch.replace("patch.dict", "skip"), waivers=(waiver,))
    with site.service.database.begin() as session:
        store_attempt(session, session.get(InvestigationRow, 1), skip)
    review.notice_changes()


@pytest.mark.thorough
def test_what_lands_is_the_approved_fix_although_the_draft_has_become_a_skip(review_of):
    review = review_of()
    pull = review.approve()
    turn_into_a_skip(review)
    assert review.draft.head_sha != pull.head_sha
    pull.merge()
    review.notice_changes()
    assert [(each.is_skip, each.held) for each in review.site.rows(LandingRow)] == [(False, True)]


@pytest.mark.thorough
def test_a_fix_that_a_reviewer_pushes_over_an_approved_skip_lands_as_a_fix(review_of):
    review = review_of()
    draft = review.draft
    mended = {path: draft.head_repository.git.at(draft.head_sha).read(path) for path in draft.files}
    turn_into_a_skip(review)
    pull = review.approve()
    assert "Fixes" not in pull.body
    pull.push(mended, by="maintainer")
    review.notice_changes()
    pull.merge()
    review.notice_changes()
    assert [(each.is_skip, each.held) for each in review.site.rows(LandingRow)] == [(False, True)]


@pytest.mark.thorough
def test_a_revert_after_the_button_is_noticed_without_news_and_needs_a_new_approval(review_of):
    review = review_of()
    site, pull = review.site, review.approve()
    landed = pull.merge()
    site.upstream.commit(edits=[("planner.py", '"128"', '"64"')])

    # It is seen during another round, and although the draft cannot be read.
    put_at(site, "proving")
    site.github.faults.fail("GET", f"^/repos/{site.fork.name}/pulls/", 404)
    with pytest.raises(GoneError):
        review.notice_changes(only_upstream=True)
    review.run(act_on_threads)
    assert (review.stage, len(site.rows(LandingRow))) == ("proving", 1)
    put_at(site, "proved")
    review.notice_changes()
    (landing,) = site.rows(LandingRow)
    assert (landing.way, landing.held, review.draft.state) == ("merge-button", False, "closed")

    revert = pull.revert()
    review.wait(hours=4)
    assert (review.stage, review.draft.state) == ("in-review", "open")
    assert f"`{landed[:10]}`" in review.status and f"`{revert[:10]}` undid" in review.status
    again = review.approve()
    assert again is not pull and review.stage == "upstream"

    # The first one's landing does not keep the second one's approval alive.
    again.close()
    review.notice_changes()
    review.wait(minutes=61)
    assert review.stage == "stopped" and "but its pull request was closed" in review.status


@pytest.mark.thorough
def test_a_close_stops_the_work_and_a_reopening_revives_it(on_postgresql, review_of):
    review = review_of()
    review.draft.close(by="sceptic")
    review.notice_changes()
    stop = review.site.investigation().transitions[-1]
    assert (review.stage, stop.actor, review.draft.state) == ("stopped", "sceptic", "closed")
    review.draft.reopen()
    review.notice_changes()
    assert review.stage == "in-review"

    pull = review.approve()
    pull.close()
    pull.label("Merged")
    pull.comment(f"This pull request has been merged in acme/widgets@{pull.head_sha}.", "stranger")
    review.notice_changes()
    assert review.stage == "upstream"
    review.wait(minutes=61)
    assert review.stage == "stopped" and not review.site.rows(LandingRow)


def test_closing_a_tracking_issue_stops_the_work_too(site, warm_database):
    issue, number = site.fork.open_issue("The report"), site.ask()
    with site.service.database.begin() as session:
        row = session.get(InvestigationRow, number)
        row.stage = "finished"
        record_thread(session, row, ThreadRole.TRACKING, site.fork.name, issue.number, issue.url)
    for act, stage in ((issue.close, "stopped"), (issue.reopen, "finished")):
        act()
        with site.service.database.begin() as session:
            mark_thread_changed(session, thread_of(session, number, ThreadRole.TRACKING))
        with ExitStack() as cleanups:
            read_threads(ReconcileContext(site.service, number, cleanups))
        assert site.investigation().stage == stage
