"""Drafts, tracking issues and answers, from a stored result."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from sqlalchemy import delete

from tests.services import FORK
from triage.analysis.facts.results import Conclusion
from triage.analysis.facts.stages import Event
from triage.analysis.jobs.experiments import SearchResult
from triage.investigation.patch_history import refutation_of
from triage.reports.markdown import markdown
from triage.reports.questions import answer_to
from triage.service.runtime.requests import request_new_round
from triage.service.scheduler.reconciler import reconcile
from triage.store.queries.transitions import change_stage, get_or_create, store_attempt, store_fact
from triage.store.tables.agenda import AgendaRow, wake
from triage.store.tables.investigations import InvestigationRow, PatchRow
from triage.store.tables.threads import ThreadRole, record_thread, thread_at

FILE = "test/test_planner.py"


def change(site, edit):
    with site.service.database.begin() as session:
        edit(session, session.get_one(InvestigationRow, 1))
        wake(session, 1)
    site.settle()


def without_its_patch(site, reason):
    fix = site.investigation().facts.attempts[-1]

    def edit(session, row):
        store_attempt(session, row, replace(fix, judgement=None))
        store_fact(session, row, "conclusion", Conclusion("diagnosed", reason))
        row.stage = "finished"

    change(site, edit)
    return fix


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
    assert f"issues are turned off in {FORK}" in review.order("status")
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


def test_a_rerun_that_fails_takes_the_claim_away_for_good(site, review):
    """As if the gate's passes had been luck: the stored patch does nothing."""
    site.proved()
    patch = f"--- a/{FILE}\n+++ b/{FILE}\n@@ -1,2 +1,3 @@\n+# Luck.\n import os\n import unittest\n"
    lucky = replace(site.investigation().fix, patch=patch)
    change(site, lambda session, row: store_attempt(session, row, lucky))
    (pull,) = site.fork.pulls
    assert "Proved fix" in pull.body

    assert "The patch did not hold" in review.order("rerun 1")
    assert "Proved fix" not in pull.body and "failed 1 of 1 new run" in pull.body
    assert site.investigation().fix is None and review.story == [("rerun", "refuted")]
    assert "Refused" in review.order("verify")
    assert "0 of 1" not in pull.body and "Proved fix" not in pull.body

    moved = patch.replace("@@ -1,2 +1,3 @@", "@@ -4,2 +4,3 @@")
    assert refutation_of(SimpleNamespace(database=site.service.database, id=1), moved)
    site.upstream.commit(edits=[(FILE, "import unittest\n", "import unittest  # Edited.\n")])
    assert "moving it mends nothing" in review.order("rebase")


@pytest.mark.thorough
def test_a_rerun_that_meets_the_failure_at_last_starts_the_diagnosis(site, review):
    site.configure(publish=False)
    site.proved()
    without_its_patch(site, "")
    known = site.investigation().facts.reproduction

    def never_failed(session, row):
        store_fact(session, row, "cause", None)
        store_fact(
            session, row, "reproduction", replace(known, on_main=SearchResult(known.tallies))
        )
        store_fact(session, row, "conclusion", Conclusion("not-reproduced"))
        session.execute(delete(PatchRow))

    change(site, never_failed)
    assert "the diagnosis starts" in review.order("rerun 1")
    assert site.investigation().outcome == "fix-proposed"


def test_a_new_round_keeps_what_reviewers_made_of_the_patch(site, review):
    site.proved()
    reviewed = replace(site.investigation().fix, title="As the reviewers want it", iteration=1)
    change(site, lambda session, row: store_attempt(session, row, reviewed))
    change(site, lambda session, row: request_new_round(session, row, "a fresh log", "triage"))
    (pull,) = site.fork.pulls
    assert site.investigation().fix.id != reviewed.id and site.investigation().stage == "in-review"
    assert (pull.title, len(pull.commits)) == (reviewed.title, 1)


ANSWERED = {
    "Which assertion failed in CI?": "assertion 2 of 2",
    "Why does `test_default` fail?": "test_b_override",
    "What is the root cause?": "Stored runs",
    "What caused the failure?": "Stored runs",
    "Why did it fail in CI?": "as CI's log shows",
    "What state leaks?": "BLOCK",
    "How often does it fail?": "in CI is not on record",
    "Which machine did you run it on?": "Python",
    "Can the test still fail?": "'can still fail'",
    "How do you know this fixes it?": "'passes after'",
    "What did you try?": "in CI's order",
    "How can I reproduce it?": "python",
}
OPEN = (
    "How often does it fail in CI?",
    "Why does it fail only on XPU?",
    "Why did you change test_b_override?",
    "Why this?",
    "Which assertion does the patch change?",
    "Which commit broke it?",
    "Does it still fail on ROCm?",
    "Does it pass in CI?",
    "Could this cause the test to fail?",
    "What failure can this cause?",
    "Why is it failing?",
    "Why does it fail in CI?",
    "What is the error in CI?",
)


def test_a_question_gets_its_own_answer_or_none(site):
    site.proved()
    investigation = site.investigation()
    for question, wanted in ANSWERED.items():
        assert wanted in markdown(answer_to(question, investigation)), question
    assert [question for question in OPEN if answer_to(question, investigation)] == []


@pytest.mark.parametrize("command", ["fix -a", "accept"])
def test_no_patch_is_written_for_a_failure_that_was_not_reproduced(site, review, command):
    site.proved()
    site.configure(publish=False)
    without_its_patch(site, "")
    change(site, lambda session, row: store_fact(session, row, "cause", None))
    assert "has not been reproduced" in review.order(command)
