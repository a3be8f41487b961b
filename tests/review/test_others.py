"""Someone else's pull request, and a maintainer's word that a new result is meant."""

from triage.store.tables import InvestigationRow

FILE = "test/test_planner.py"


def test_anyones_pull_request_is_judged_against_the_issue_that_it_fixes(site, review):
    site.proved()
    hide = "self.assertIn(planner.block_size(), (32, 128))"
    edit = (FILE, "self.assertEqual(planner.block_size(), 128)", hide)
    site.upstream.commit(edits=[edit], branch="theirs", by="contributor")
    body = f"Fixes #{site.issue.number}"
    pull = site.upstream.open_pull("theirs", title="Fix the test", body=body, by="contributor")
    review.catch_up()

    answer = review.say(pull, "/agent verify")

    assert answer.startswith("**Refused.**") and "Loosened assertion" in answer
    assert f"`{pull.head_sha[:10]}`" in answer and "as a fix for `test_default`" in answer
    assert len(pull.bot_comments) == 1 and len(site.fork.pulls) == 1
    assert [row.purpose for row in site.rows(InvestigationRow)] == ["investigate", "verify"]


SIZES = {
    "sizes.py": "def block():\n    return 128\n",
    "test/test_sizes.py": """
        import unittest

        import sizes


        class TestSizes(unittest.TestCase):
            def test_block(self):
                self.assertEqual(sizes.block(), 128)

            def test_pair(self):
                self.assertEqual(2 * sizes.block(), 256)
    """,
}


def test_accept_refreshes_a_whole_group_and_names_who_waived_what(site, review):
    site.upstream.commit(SIZES)
    site.upstream.commit({"sizes.py": "def block():\n    return 64\n"})
    for name in ("test_block", "test_pair"):
        site.ask(site.upstream.open_issue(f"DISABLED {name} (__main__.TestSizes)", ""))
    site.settle()
    (issue,) = site.fork.issues.values()
    assert "`/agent accept` if the new result is intended" in review.status(issue)

    answer = review.say(issue, "/agent accept: smaller blocks are meant")

    assert "Accepted the new value" in answer, answer
    (pull,) = site.fork.pulls
    source = pull.snapshot().read("test/test_sizes.py")
    assert "sizes.block(), 64)" in source and "2 * sizes.block(), 128)" in source
    assert "**Waived by maintainer:** 'weakens nothing', with" in pull.body
    assert pull.body.count("WAIVED") == 1 and issue.state == "closed"
    assert site.standing().fix.shared_with == (2,)
