"""What stops when an issue is closed, and what is tried again."""

from datetime import timedelta

import pytest

from tests.service.sweeps.trackers import FLAKE, NAME, TO_REVIEW, names
from triage.analysis.facts.stages import Event
from triage.base.clock import now
from triage.service.sweeps.sweeper import sweep
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.commands import CommandRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.landings import ApprovalRow, LandingRow
from triage.store.tables.summaries import SummaryRow
from triage.store.tables.sweeps import DisabledRow
from triage.store.tables.threads import ThreadRow


@pytest.fixture
def issue(tracker):
    """It has investigation 1."""
    opened = tracker.disable("a", created=now() - timedelta(hours=1))
    tracker.sweep()
    return opened


def test_a_close_stops_the_work_and_a_reopening_starts_it_again(tracker, issue):
    issue.close()
    tracker.process_backlog(issue)
    assert tracker.stages == ["stopped"]
    issue.reopen()
    tracker.process_backlog(issue)
    assert tracker.stages == ["queued"]


def test_a_close_ends_finished_work_which_keeps_its_outcome_and_its_pauses(tracker, issue):
    tracker.advance(1, outcome="needs-hardware")
    issue.close()
    tracker.process_backlog(issue)
    with tracker.database.begin() as session:
        summary = session.get(SummaryRow, 1)
    assert (*tracker.stages, summary.state, summary.status) == (
        "stopped",
        "closed",
        "needs-hardware",
    )
    tracker.configure("sweep.in_flight = 0")
    issue.reopen()
    tracker.process_backlog(issue)
    tracker.change(DisabledRow, retries=1)
    assert "tried lately" in tracker.sweep().plan.waiting[0].waits


@pytest.mark.parametrize("holder", ["pause", "command", "pull request", "awaited pull request"])
def test_a_close_waits_for_what_a_person_is_handling(tracker, issue, monkeypatch, holder):
    monkeypatch.setattr("triage.service.sweeps.stops.LANDING_TIME", timedelta(days=-1))
    tracker.advance(1, *TO_REVIEW)
    own, answered_at = {"investigation_id": 1}, None if holder == "command" else now()
    words = dict.fromkeys(("key", "name", "actor", "channel"), "lgtm")
    tracker.add(CommandRow(**own, **words, answered_at=answered_at))
    tracker.change(AgendaRow, paused=holder == "pause")
    if holder == "pull request":
        tracker.add(ThreadRow(**own, role="upstream", repository=NAME, number=9, url=""))
    if holder == "awaited pull request":
        words = dict.fromkeys(("approver", "words", "commit", "title", "body", "branch"), "")
        tracker.add(ApprovalRow(**own, **words, command_id=1, sent_at=now(), look_at=now()))
    issue.close()
    tracker.process_backlog(issue)
    tracker.change(ThreadRow, has_news=False)
    tracker.process_backlog()
    assert tracker.stages == ["in-review"]
    tracker.change(AgendaRow, paused=False)
    tracker.change(CommandRow, answered_at=now())
    tracker.change(ThreadRow, is_open=False)
    tracker.change(ApprovalRow, look_at=None)
    tracker.process_backlog()
    assert tracker.stages == ["stopped"]


def test_our_own_skip_is_no_fix_that_did_not_hold(tracker, github):
    tracker.configure(skips=True)
    issue = tracker.disable("default", created=now() - timedelta(hours=1))
    tracker.sweep()
    tracker.advance(1, *TO_REVIEW, Event.LANDED)
    landed = {"commit": "c" * 40, "way": "merge-bot", "landed_at": now() - timedelta(minutes=1)}
    tracker.add(LandingRow(investigation_id=1, is_skip=True, **landed))
    issue.close()
    tracker.sweep()
    skipped = f'    @unittest.skip("{issue.url}")\n    def test_default('
    tracker.repo.commit(edits=[("test/test_planner.py", "    def test_default(", skipped)])
    done = tracker.sweep()
    assert len(done.added) == 1 and not (done.plan.starts or done.plan.recurrences)
    # It is narrow, so the test may well fail somewhere else.
    issue.reopen()
    (start,) = tracker.sweep().plan.starts
    assert "after the skip landed" in start.reason and tracker.rows(LandingRow)[0].held is None


def test_a_group_is_stopped_only_with_its_last_issue(tracker, issue):
    other = tracker.disable("b")
    tracker.sweep()
    tracker.advance(1, *TO_REVIEW)
    tracker.advance(2, *TO_REVIEW[:3], Event.SHARES_A_CAUSE)
    with tracker.database.begin() as session:
        session.get(InvestigationRow, 2).joined_id = 1
    issue.close()
    tracker.sweep()
    assert tracker.stages == ["in-review", "joined"]
    other.close()
    tracker.sweep()
    assert tracker.stages == ["stopped", "stopped"]


@pytest.mark.parametrize("lands", [True, False])
def test_our_pull_request_is_read_before_a_close_stops_it(tracker, issue, monkeypatch, lands):
    tracker.advance(1, *TO_REVIEW)
    draft = {"role": "draft", "repository": NAME, "number": 9, "url": "", "has_news": False}
    tracker.add(ThreadRow(investigation_id=1, **draft))
    issue.close()
    tracker.sweep()
    assert tracker.rows(ThreadRow)[0].has_news
    tracker.change(ThreadRow, has_news=False)
    tracker.process_backlog()
    assert tracker.stages == ["in-review"]
    tracker.change(InvestigationRow, stage="landed" if lands else "in-review")
    monkeypatch.setattr("triage.service.sweeps.stops.LANDING_TIME", timedelta(days=-1))
    tracker.process_backlog()
    assert tracker.stages == ["landed" if lands else "stopped"]


@pytest.mark.parametrize("reopened", [True, False])
def test_a_test_that_is_disabled_after_a_landing_is_started_again(tracker, github, issue, reopened):
    tracker.advance(1, *TO_REVIEW, Event.LANDED)
    landed = {"commit": "c" * 40, "way": "merge-bot", "landed_at": github.clock.now()}
    tracker.add(LandingRow(investigation_id=1, **landed))
    issue.comment(FLAKE.format(7))
    assert not tracker.sweep().plan.has_work
    issue.close()
    github.clock.advance(2)
    again = issue if reopened else tracker.disable("a")
    again.reopen()
    assert len(tracker.sweep().plan.recurrences) == 1
    assert tracker.stages == (["queued"] if reopened else ["landed", "queued"])
    assert [(each.held, each.disabled_by) for each in tracker.rows(LandingRow)] == [
        (False, again.url)
    ]
    assert not tracker.sweep().plan.has_work


@pytest.mark.parametrize(
    ("outcome", "change", "reason"),
    [
        ("not-reproduced", lambda issue: issue.comment(FLAKE.format(7)), "a fresh log is linked"),
        ("needs-hardware", lambda issue: issue.edit(body=""), "its platforms were changed"),
        ("blocked", lambda issue: issue.comment("Any news?"), None),
        ("diagnosed", lambda issue: issue.comment(FLAKE.format(7)), None),
    ],
)
def test_only_new_evidence_reopens_an_open_question(tracker, issue, outcome, change, reason):
    tracker.advance(1, outcome=outcome)
    change(issue)
    assert [each.reason for each in tracker.sweep().plan.starts] == [reason] * bool(reason)
    tracker.advance(1, outcome=outcome)
    assert not tracker.sweep().plan.has_work


def test_a_test_that_keeps_flaking_is_retried_ever_more_rarely(tracker, issue):
    for job, starts in ((7, ["a"]), (8, [])):
        tracker.advance(1, outcome="not-reproduced")
        issue.comment(FLAKE.format(job))
        plan = tracker.sweep().plan
        assert names(plan.starts) == starts
    assert "tried lately" in plan.waiting[0].waits
    tracker.change(InvestigationRow, updated_at=now() - timedelta(days=1))
    tracker.process_backlog()
    assert (tracker.stages, tracker.rows(DisabledRow)[0].retries) == (["queued"], 2)


@pytest.mark.parametrize("state", ["in-review", "upstream", "stopped", "paused"])
def test_what_a_person_is_handling_is_never_restarted(tracker, issue, state):
    if state == "paused":
        tracker.advance(1, outcome="not-reproduced")
        tracker.change(AgendaRow, paused=True)
    else:
        last = {"upstream": [Event.APPROVED], "stopped": [Event.STOPPED]}.get(state, [])
        tracker.advance(1, *TO_REVIEW, *last, actor="maintainer")
    before = tracker.stages
    issue.close()
    if state != "in-review":
        tracker.sweep()
    issue.reopen()
    issue.comment(FLAKE.format(7))
    tracker.sweep()
    assert tracker.stages == before


@pytest.mark.thorough
def test_the_draft_is_closed_with_its_issue(site):
    pull = site.in_review()
    site.configure(repository="sweep.skips = false")
    sweep(site.service, NAME)
    site.issue.close()
    sweep(site.service, NAME)
    site.settle()
    assert (pull.state, site.investigation().transitions[-1].reason) == (
        "closed",
        f"{NAME}#1 was closed",
    )
    assert not site.issue.comments
