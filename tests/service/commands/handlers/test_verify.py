"""`/agent verify` on someone else's pull request."""

import sys

import pytest

from tests.service.reviews import FILE
from tests.services import FORK, TITLE, UPSTREAM
from triage.analysis.facts.results import Request
from triage.github.pull_diffs import FetchedPullRequest
from triage.service.commands.permissions import repository_scopes
from triage.service.review.cited_issues import issues_cited
from triage.store.tables.investigations import InvestigationRow, RunRow
from triage.web.views.detail import detail_of


@pytest.mark.thorough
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


RESTORE = '        self.addCleanup(os.environ.pop, "BLOCK")\n'
SET = '        os.environ["BLOCK"] = "32"\n'


def their_fix(site, review, body):
    site.upstream.commit(edits=[(FILE, SET, SET + RESTORE)], branch="theirs", by="contributor")
    pull = site.upstream.open_pull("theirs", title="Restore it", body=body, by="contributor")
    review.catch_up()
    return pull


def disabling(repository, *names, platforms=""):
    lines = "".join(f"{name} (__main__.TestPlanner): {platforms}\n" for name in names)
    return repository.open_issue(
        "DISABLED MULTIPLE tests", f"Please disable the following tests:\n```\n{lines}```"
    )


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("Fixes #1, #2 and #3. See #4", [1, 2, 3]),
        ("fixes #1\r\nCloses: https://github.com/a/B/issues/2\nFixes #1", [1, 2]),
        ("Fixes #1 & #2,\n#3, and #4", [1, 2, 3, 4]),
        ("Fixes:\r\n#1\r\n#2\r\n\r\n#3 has another cause.", [1, 2]),
        ("<!-- Fixes #1 -->Prefixes #2", []),
    ],
)
def test_each_issue_that_a_pull_request_claims_is_found_once(body, numbers):
    pull = FetchedPullRequest("A/b", 9, "", "", body, "", ("Mend\n\nResolves a/b#8",), "", "")
    assert issues_cited(pull) == [("a/b", number) for number in (*numbers, 8)]


@pytest.mark.thorough
def test_each_cited_test_gets_its_own_verdict_and_the_rest_are_named(site, review, monkeypatch):
    monkeypatch.setattr("triage.service.review.cited_issues.MOST_TESTS", 3)
    site.proved()
    grid = site.upstream.open_issue(TITLE.replace("test_default", "test_grid"), site.issue.body)
    several = disabling(site.upstream, "test_c_single", "test_a_empty", platforms="xpu")
    bug = site.upstream.open_issue("Blocks are too small", "")
    numbers = ", ".join(f"#{each.number}" for each in (site.issue, grid, several, bug))
    pull = their_fix(site, review, f"Fixes {numbers}, #999 and other/project#5")

    answer = review.say(pull, "/agent verify")

    assert answer.startswith("**Accepted in part.** It passed the gate for 2 of 4 tests.")
    assert f"| `test_default` | issue {site.issue.number} | accepted |" in answer
    assert f"| `test_grid` | issue {grid.number} | accepted |" in answer
    assert f"| `test_c_single` | issue {several.number} | not proved | The test was not" in answer
    assert "REFUSED" not in answer
    unchecked = answer.partition("**Not checked.**")[2].partition("<details>")[0]
    assert f"`test_a_empty` in issue {several.number}: one command takes at most 3" in unchecked
    assert f"issue {bug.number}: it names no disabled test" in unchecked
    assert "issue 999: it could not be read" in unchecked and "5 of other/project" in unchecked
    assert len(pull.bot_comments) == 1 and review.verdicts == [("verify", "accepted in part")]


@pytest.mark.thorough
def test_a_patch_that_fixes_only_the_first_of_its_tests_is_refused(site, review):
    site.proved()
    grid = site.upstream.open_issue(TITLE.replace("test_default", "test_grid"), site.issue.body)
    own = "    def test_default(self):\n"
    clear = '        self.enterContext(mock.patch.dict(os.environ, BLOCK="128"))\n'
    edits = [
        (FILE, own, own + clear),
        (FILE, "unittest\n", "unittest\nfrom unittest import mock\n"),
    ]
    site.upstream.commit(edits=edits, branch="theirs", by="contributor")
    body = f"Fixes #{site.issue.number}\nFixes #{grid.number}"
    pull = site.upstream.open_pull("theirs", title="Isolate it", body=body, by="contributor")
    review.catch_up()

    answer = review.say(pull, "/agent verify")

    assert answer.startswith("**Refused.**") and "**Not checked.**" not in answer
    assert (
        f"| `test_grid` | issue {grid.number} | refused | It did not pass 'passes after'" in answer
    )


@pytest.mark.thorough
def test_issues_that_are_tracked_elsewhere_bring_their_trackers_settings(site, review):
    tracker = site.github.add_repository("acme/tracker", site.project)
    issue = tracker.open_issue(TITLE, site.issue.body)
    site.close()
    site.github.configure(
        "[sandbox]\nallow_unsandboxed = true\n"
        f'[repositories."acme/tracker"]\nsource_repo = "{UPSTREAM}"\npublish = true\n'
        f'review_repo = "{FORK}"\npythons = ["{sys.executable}"]\n'
        'variables = {PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1"}\nlint = "true"\n'
    )
    pull = their_fix(site, review, f"Fixes acme/tracker#{issue.number}")

    answer = review.say(pull, "/agent verify")

    assert answer.startswith("**Accepted.**") and len(pull.bot_comments) == 1
    assert f"`test_default` in issue {issue.number} of acme/tracker" in answer
    assert "The lint command passes" in answer

    # The same number, but in the project's own issues, which are not served.
    pull.edit(body=f"Fixes #{issue.number}")
    answer = review.say(pull, "/agent verify")
    assert "no fix was tested" in answer and "does not look after" in answer
    assert answer.startswith("**Accepted in part.**") and "The lint command passes" in answer
    assert len({run.setup for run in site.rows(RunRow)}) == 1


def test_a_project_with_a_section_of_its_own_is_ruled_by_that(site):
    other = f'[repositories."acme/%s"]\nsource_repo = "{UPSTREAM}"\npublish = true\n'
    other += 'review_repo = "else/widgets"\n'
    site.configure(other % "first", "review.allowlist = [7]\n" + other % "last")
    own = site.service.configuration.repository(UPSTREAM)
    assert repository_scopes(site.service)[UPSTREAM].section == own
    assert site.service.section_for(Request("", (), "", UPSTREAM)) == own


@pytest.mark.thorough
@pytest.mark.parametrize("lack", ["sandbox", "time"])
def test_a_review_that_could_not_be_made_is_no_refusal(site, review, lack):
    if lack == "time":
        site.configure("[limits]\nrunner_minutes = 1e-9")
    else:
        review.turn_off_the_sandbox()
    pull = their_fix(site, review, "")
    answer = review.say(pull, "/agent verify")
    assert answer.startswith("**Not proved.**") and "REFUSED" not in answer
    with site.service.database.begin() as session:
        page = detail_of(session, 1, site.service.configuration)
    assert page.verdict[0].lead == "Not proved." and "skip" not in page.shared.actions
    if lack == "sandbox":
        assert "only in the sandbox" in answer and not site.rows(RunRow)
    else:
        assert "/agent verify goes on" in answer.replace("`", "")
        site.configure()
        assert review.say(pull, "/agent verify").startswith("**Accepted.**")
        assert len(pull.bot_comments) == 2
