"""Drafts and tracking issues, published from a stored result."""

from dataclasses import replace

import pytest

from tests.service.reviews import change, without_its_patch
from tests.services import FORK, TITLE
from triage.analysis.facts.results import Conclusion
from triage.analysis.facts.stages import Event
from triage.service.runtime.requests import request_new_round
from triage.service.scheduler.reconciler import reconcile
from triage.store.queries.transitions import change_stage, get_or_create, store_attempt, store_fact
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.investigations import InvestigationRow, PatchRow
from triage.store.tables.threads import ThreadRole, record_thread, thread_at


@pytest.mark.thorough
def test_a_report_is_one_issue_until_a_draft_follows(either_database, site, review):
    site.proved()
    fix = without_its_patch(site, "No recipe fits.")
    without_its_patch(site, "No recipe fits, nor a model.")
    (issue,) = site.fork.issues.values()
    assert "nor a model" in issue.body and not issue.title.startswith("DISABLED")
    assert "`/agent fix` takes a diff" in review.status(issue)
    assert "There is no patch" in review.say(issue, "/agent rebase")

    def prove(session, row):
        store_attempt(session, row, fix)
        store_fact(session, row, "conclusion", Conclusion("fix-proposed"))
        change_stage(session, row, Event.PATCH_PROVED, "proved", "triage")

    change(site, prove)
    (pull,) = site.fork.pulls
    assert issue.state == "closed" and pull.url in issue.bot_comments[-1].body
    assert site.investigation().stage == "in-review"

    # A later round, whose old draft is closed, ends without a patch.
    def begin_anew(session, row):
        pull.close()
        thread_at(session, FORK, pull.number).is_open = False
        session.get(PatchRow, fix.id).round = 0
        store_fact(session, row, "conclusion", Conclusion("diagnosed", "It fails anew."))
        row.stage = "finished"

    change(site, begin_anew)
    assert issue.state == "open" and "It fails anew" in issue.body


def test_issues_that_are_turned_off_are_said_once(site, review):
    site.fork.has_issues = False
    site.proved()
    without_its_patch(site, "No recipe fits.")
    requests = len(site.github.requests)
    assert f"issues are turned off in {FORK}" in review.submit("status")
    assert len(site.github.requests) == requests and not site.github.writes


def test_a_draft_waits_for_room_and_stays_closed(site, review):
    site.configure(repository="review.open_pull_requests = 1")
    site.proved()

    def take_the_place(session, row):
        other = get_or_create(session, "other", "investigate", row.source)
        record_thread(session, other, ThreadRole.DRAFT, FORK, 99, "").has_news = False

    with site.service.database.begin() as session:
        take_the_place(session, session.get_one(InvestigationRow, 1))
    reconcile(site.service, 1)
    assert not site.fork.pulls and "room" in site.rows(AgendaRow)[0].waiting
    change(site, lambda session, _: session.delete(thread_at(session, FORK, 99)))
    (pull,) = site.fork.pulls
    pull.close()
    review.catch_up()
    change(site, lambda *_: None)
    assert [each.state for each in site.fork.pulls] == ["closed"]


@pytest.mark.thorough
def test_a_new_round_keeps_what_reviewers_made_of_the_patch(site, review):
    site.proved()
    reviewed = replace(site.investigation().fix, title="As the reviewers want it", iteration=1)
    change(site, lambda session, row: store_attempt(session, row, reviewed))
    change(site, lambda session, row: request_new_round(session, row, "a fresh log", "triage"))
    (pull,) = site.fork.pulls
    assert site.investigation().fix.id != reviewed.id and site.investigation().stage == "in-review"
    assert (pull.title, len(pull.commits)) == (reviewed.title, 1)


@pytest.mark.thorough
def test_a_draft_that_cannot_be_reopened_is_followed_by_another(site, review):
    old = site.in_review()
    review.submit("stop")
    site.fork.git.git("update-ref", "-d", f"refs/heads/{old.head}")
    review.submit("resume")
    closed, new = site.fork.pulls
    assert (closed.state, new.state, new.files) == ("closed", "open", ["test/test_planner.py"])
    assert (site.investigation().stage, site.investigation().pull_request) == ("in-review", new.url)


@pytest.mark.thorough
def test_a_group_keeps_its_one_draft_through_a_new_round(site, review):
    pull = site.in_review()
    twin = site.upstream.open_issue(TITLE.replace("test_default", "test_grid"), site.issue.body)
    second = site.ask(twin)
    site.settle()
    assert site.investigation(second).id == 1 and "test_grid" in pull.body

    # The test that joined now goes first.
    review.submit("stop")
    with site.service.database.begin() as session:
        session.get_one(AgendaRow, second).priority += 1
    review.submit("resume")
    assert site.fork.pulls == [pull] and pull.state == "open"
    assert (site.investigation(second).id, site.investigation().stage) == (1, "in-review")
