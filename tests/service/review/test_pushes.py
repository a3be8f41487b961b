"""Someone else's push to the draft."""

import pytest

from tests.service.reviews import ASSERTION, FILE


@pytest.mark.thorough
def test_a_push_has_no_proof_until_it_passes_and_is_never_forced_away(site, review):
    pull = site.in_review()
    first = pull.head_sha
    pull.force_push(edits=[(FILE, ASSERTION, "self.assertIn(planner.block_size(), (32, 128))")])
    theirs = pull.head_sha

    diff = "```diff\n-        self.assertIn(planner.block_size(), (32, 128))\n"
    diff += f"+        {ASSERTION}\n```"
    review.catch_up()
    assert review.verdicts == [("push", "refused")]
    assert "Proved fix" not in pull.body and theirs[:10] in pull.body
    assert pull.title.startswith("Unproved") and site.investigation().outcome == "diagnosed"
    assert "has no proof" in pull.bot_comments[-1].body

    # No news of this one arrives before our own push is due.
    unseen = pull.push(edits=[(FILE, "class Test", "# Sizes.\nclass Test")])
    assert "1 of 1 addressed" in review.submit(f"fix following this:\n{diff}")
    assert review.verdicts == [("push", "refused"), ("fix", "accepted"), ("push", "refused")]
    assert pull.commits == [theirs, unseen, pull.head_sha] and first not in pull.commits
    assert "# Sizes." in pull.snapshot().read(FILE)
    assert "Proved fix" in pull.body and site.investigation().outcome == "fix-proposed"
