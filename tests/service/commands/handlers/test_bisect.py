"""`/agent bisect`, with real runs."""

import pytest

from tests.service.reviews import SIZES
from triage.store.tables.investigations import RunRow


@pytest.fixture
def unbisected(site, short_searches, monkeypatch):
    """The tracking issue of a regression whose commit there was no time to find, and the commit."""
    # Each bisection has time for one commit that has not been run yet.
    spent = property(lambda bisection: bisection.runner.seconds_left < 2 * bisection.reserve)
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
    assert review.verdicts[-1] == ("bisect", "accepted")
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
