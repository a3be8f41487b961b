"""Every command has a handler, and gets an answer even when it cannot be run."""

import pkgutil

import pytest

from triage.analysis.facts.commands import COMMANDS
from triage.base.errors import InputError
from triage.service.commands import handlers
from triage.service.commands.handlers import HANDLERS
from triage.store.tables.agenda import AgendaRow, wake
from triage.store.tables.commands import CommandRow
from triage.store.tables.investigations import RunRow

COMMENTED = ("test/test_planner.py", "class Test", "# Sizes.\nclass Test")
DIFF = "```diff\n+# Sizes.\n class TestPlanner(unittest.TestCase):\n```"


def test_every_command_has_a_handler_and_every_handler_a_command():
    modules = {module.name for module in pkgutil.iter_modules(handlers.__path__)}
    assert modules == {command.name for command in COMMANDS}
    for command in COMMANDS:
        handler = HANDLERS[command.name]
        assert hasattr(handler, "run") == command.queued, command.name
        assert command.queued or hasattr(handler, "on_arrival"), command.name


def test_a_command_is_answered_though_the_draft_cannot_be_updated(site, review, monkeypatch):
    def refuse(*_):
        raise InputError("the branch is protected")

    pull = site.in_review()
    monkeypatch.setattr("triage.service.review.drafts._update", refuse)
    monkeypatch.setattr(HANDLERS["rebase"], "run", refuse)
    monkeypatch.setattr("triage.service.commands.dispatch.MOST_FAILURES", 1)
    pull.comment("/agent rebase")
    review.catch_up(troubled=True)
    with site.service.database.begin() as session:
        wake(session, 1)
    site.settle(troubled=True)
    (command,) = site.rows(CommandRow)
    assert command.refused and "the branch is protected" in command.answer
    assert "the branch is protected" in site.rows(AgendaRow)[0].trouble


@pytest.mark.thorough
def test_commands_say_when_their_runner_time_is_spent_and_go_on_with_more(site, review):
    pull = site.in_review()
    first = pull.head_sha
    site.configure("[limits]\nrunner_minutes = 1e-9")
    assert "were not counted; ask for fewer" in review.say(pull, "/agent rerun 5")
    answer = review.say(pull, f"/agent fix\n{DIFF}")
    assert "0 of 1 addressed" in answer and "(`limits.runner_minutes`) was spent" in answer
    assert "goes on from the stored runs" in review.say(pull, "/agent verify")
    assert pull.commits == [first] and "Proved fix" in pull.body

    theirs = pull.push(edits=[COMMENTED])
    review.catch_up()
    told = review.plain(pull.bot_comments[-1].body)
    assert "could not judge it" in told and "`/agent verify`" in told and "refused" not in told

    site.configure()
    assert "**Accepted.**" in review.say(pull, "/agent verify")
    assert pull.commits == [first, theirs] and "Proved fix" in pull.body


@pytest.mark.thorough
def test_without_the_sandbox_nobodys_patch_is_run_or_blamed(site, review):
    pull = site.in_review()
    review.turn_off_the_sandbox()
    runs, why = len(site.rows(RunRow)), "only in the sandbox: the sandbox is turned off"
    assert why in review.say(pull, f"/agent fix\n{DIFF}")
    pull.push(edits=[COMMENTED])
    for command in ("verify", "rerun 1"):
        assert why in review.say(pull, f"/agent {command}")
    assert len(site.rows(RunRow)) == runs and ("push", "not judged") in review.verdicts
    for text in (review.plain(pull.body), review.status(pull)):
        assert "could not be put through the gate" in text and "Push a correction" not in text
