"""What cannot go the usual way still comes to an end that a person can see."""

from tests.services import TITLE
from triage.errors import InputError
from triage.store.agenda import AgendaRow, wake
from triage.store.commands import CommandRow


def test_a_draft_that_cannot_be_reopened_is_followed_by_another(site, review):
    old = site.in_review()
    review.order("stop")
    site.fork.git.git("update-ref", "-d", f"refs/heads/{old.head}")
    review.order("resume")
    closed, new = site.fork.pulls
    assert (closed.state, new.state, new.files) == ("closed", "open", ["test/test_planner.py"])
    assert (site.standing().stage, site.standing().pull_request) == ("in-review", new.url)


def test_a_command_is_answered_though_the_draft_cannot_be_updated(site, review, monkeypatch):
    def refuse(*_):
        raise InputError("the branch is protected")

    pull = site.in_review()
    monkeypatch.setattr("triage.review.presenting._update", refuse)
    monkeypatch.setattr("triage.review.commands._HANDLERS", {"rebase": refuse})
    monkeypatch.setattr("triage.review.commands.MOST_FAILURES", 1)
    pull.comment("/agent rebase")
    review.catch_up(troubled=True)
    with site.service.database.begin() as session:
        wake(session, 1)
    site.settle(troubled=True)
    (command,) = site.rows(CommandRow)
    assert command.refused and "the branch is protected" in command.answer
    assert "the branch is protected" in site.rows(AgendaRow)[0].trouble


def test_a_group_keeps_its_one_draft_through_a_new_round(site, review):
    pull = site.in_review()
    twin = site.upstream.open_issue(TITLE.replace("test_default", "test_grid"), site.issue.body)
    second = site.ask(twin)
    site.settle()
    assert site.standing(second).id == 1 and "test_grid" in pull.body

    # The test that joined now goes first.
    review.order("stop")
    with site.service.database.begin() as session:
        session.get_one(AgendaRow, second).priority += 1
    review.order("resume")
    assert site.fork.pulls == [pull] and pull.state == "open"
    assert (site.standing(second).id, site.standing().stage) == (1, "in-review")
