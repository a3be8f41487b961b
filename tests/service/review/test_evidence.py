"""`rerun` and `bisect`, with real runs."""

from pathlib import Path

import pytest

from tests.service.fleet.hosts import Host, drive
from tests.service.review.test_others import SIZES
from triage.service.fleet.maintenance import expire_silent_runners
from triage.store.tables.commands import CommandRow
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.investigations import RunRow


def with_small_blocks(host):
    (packages,) = Path(host.vendors.python).parents[1].glob("lib/*/site-packages")
    (packages / "odd.pth").write_text("import os; os.environ['BLOCK'] = '32'\n")
    return {}


@pytest.mark.thorough
def test_a_rerun_on_a_second_runner_is_made_there_and_can_refute_the_patch(site, review):
    site.configure("[fleet]\npatience_seconds = 0")
    pull = site.in_review()
    sound, odd = Host(site, "sound"), Host(site, "odd", settings=with_small_blocks)
    before = len(site.rows(RunRow))

    def say(text, *hosts):
        pull.comment(text)
        review.catch_up()
        drive(site, *hosts)
        return review.plain(site.rows(CommandRow)[-1].answer or "")

    answer = say("/agent rerun 2 on Sound", sound)
    assert "The patch held on Sound" in answer and "passed 2 of 2" in answer
    made = site.rows(RunRow)[before:]
    assert [run.trial["conditions"]["python"] for run in made] == [sound.vendors.python] * 4
    assert {dispatch.queue for dispatch in site.rows(DispatchRow)} == {sound.queue}
    assert f"| {made[0].id}" in answer and "Proved fix" in pull.body

    answer = say("/agent rerun 1 on odd", odd)
    assert "The patch did not hold" in answer and "failed 1 of 1 new run on odd" in answer
    assert "Proved fix" not in pull.body and "on odd" in pull.body
    assert review.story == [("rerun", "held"), ("rerun", "refuted")]

    assert not say("/agent rerun 1 on sound") and "Waiting for a runner" in review.status(pull)
    sound.greet(leaving=True)
    expire_silent_runners(site.service)
    site.settle()
    assert "the runners are: local, odd" in site.rows(CommandRow)[-1].answer


@pytest.mark.thorough
def test_a_rerun_that_its_time_does_not_allow_counts_the_runs_that_it_does(
    site, review, monkeypatch
):
    site.in_review()
    monkeypatch.setattr("triage.service.commands.handlers.rerun._PLANNED", 1e-9)
    answer = review.order("rerun 200")
    assert "The patch held" in answer and "passed 1 of 1" in answer
    assert "did not allow all 200" in answer


@pytest.fixture
def unbisected(site, short_searches, monkeypatch):
    """The tracking issue of a regression whose commit there was no time to find, and the commit."""
    # Each bisection has time for one commit that has not been run yet.
    spent = property(lambda bisection: bisection.lab.seconds_left < 2 * bisection.reserve)
    monkeypatch.setattr("workers.experiments.bisection._Bisection.out_of_time", spent)
    site.upstream.commit(SIZES)
    culprit = site.upstream.commit({"sizes.py": "def block():\n    return 64\n"})[:10]
    for text in ("Widgets.\n", "More widgets.\n"):
        site.upstream.commit({"README.md": text})
    site.ask(site.upstream.open_issue("DISABLED test_block (__main__.TestSizes)", ""))
    site.settle()
    (thread,) = site.fork.issues.values()
    assert "Cause: not found" in thread.body
    return thread, culprit


@pytest.mark.thorough
def test_a_bisection_that_changes_the_cause_puts_the_patch_through_the_gate_again(
    site, review, unbisected
):
    thread, culprit = unbisected
    diff = "--- a/sizes.py\n+++ b/sizes.py\n@@ -2 +2 @@\n-    return 64\n+    return 128\n"
    assert "1 of 1 addressed" in review.say(thread, f"/agent fix\n```diff\n{diff}```")
    (draft,) = site.fork.pulls
    answers = (review.say(draft, "/agent bisect") for _ in range(7))
    answer = next(answer for answer in answers if "Still unknown" not in answer)
    assert f"It began to fail at `{culprit}`" in answer
    assert review.story[-1] == ("bisect", "accepted")
    assert "Proved fix" in draft.body and culprit in draft.body and len(draft.commits) == 1


@pytest.mark.thorough
def test_bisect_goes_on_until_it_finds_a_commit_that_there_was_no_time_for(
    site, review, unbisected
):
    thread, culprit = unbisected
    answer = review.say(thread, "/agent bisect")
    assert "Still unknown" in answer and "goes on from there" in answer
    for _ in range(6):
        if "Still unknown" in answer:
            answer = review.say(thread, "/agent bisect")

    assert f"It began to fail at `{culprit}`" in answer and "already made" not in answer
    assert "Cause: a regression" in thread.body and f"Fix or revert `{culprit}`" in thread.body
    assert "`/agent accept`" in review.status(thread)
    runs = len(site.rows(RunRow))
    assert "already made" in review.say(thread, "/agent bisect")
    assert len(site.rows(RunRow)) == runs
