"""Commands on a draft, through the real gate. Each pass through it is costly, so few are made."""

import sys
from datetime import timedelta

import pytest

from tests.commands import triage_json
from tests.services import FORK
from tests.standin_model import StandinModel
from triage.store.tables.agenda import AgendaRow, wake
from triage.store.tables.commands import Channel
from triage.store.tables.investigations import ModelUseRow, RunRow
from triage.store.tables.iterations import IterationRow

FILE = "test/test_planner.py"
ASSERTION = "self.assertEqual(planner.block_size(), 128)"


def line_of(pull, text):
    lines = pull.snapshot().read(FILE).splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def suggest(pull, old, new):
    return pull.inline(FILE, line_of(pull, old), f"```suggestion\n{new}\n```")


def test_of_two_suggestions_one_goes_in_and_one_is_declined(site, review):
    pull = site.in_review()
    first = pull.head_sha
    name = "    def test_c_single(self):"
    suggest(pull, name, f"    # One element takes one block.\n{name}")
    suggest(pull, ASSERTION, "        self.assertIn(planner.block_size(), (32, 128))")
    pull.comment("Thanks!\n\nWhich assertion failed in CI? Does it fail on ROCm too?")
    review.catch_up()
    assert pull.commits == [first]
    assert review.findings == ["open", "open", "resolved", "open"]
    answer = review.plain(pull.bot_comments[1].body)
    assert "assertion 2 of 2" in answer and "left for a person" in answer
    assert review.status(pull).count("**New.**") == 2

    answer = review.say(pull, "/agent fix")

    assert "1 of 2 addressed" in answer and 'check "weakens nothing". Loosened assertion' in answer
    assert pull.commits == [first, pull.head_sha]
    source = pull.snapshot().read(FILE)
    assert "# One element" in source and ASSERTION in source
    assert review.findings == ["resolved", "declined", "resolved", "open"]
    assert f"/commits/{pull.head_sha}" in review.status(pull)
    assert "Proved fix" in pull.body and len(pull.bot_comments) == 3
    shown = triage_json("show", "1")
    told = shown["iterations"][-1]
    assert (told["commit_before"], told["commit_after"]) == (first, pull.head_sha)
    assert told["verdict"] == "1 accepted, 1 refused" and told["runs"] > 0
    assert [finding["state"] for finding in shown["findings"]] == review.findings

    writes = len(site.github.writes)
    review.catch_up()
    assert len(site.github.writes) == writes


@pytest.mark.thorough
def test_a_request_that_a_later_one_undoes_is_not_called_addressed(site, review):
    pull = site.in_review()
    name = "    def test_c_single(self):"
    pull.comment(f"Please:\n```diff\n+    # One block.\n {name}\n```")
    pull.comment(f"Please:\n```diff\n-    # One block.\n+    # A single block.\n {name}\n```")

    answer = review.say(pull, "/agent fix")

    assert "1 of 2 addressed" in answer and "the diff no longer shows it" in answer
    assert review.findings == ["open", "resolved"]
    assert "# One block." not in pull.snapshot().read(FILE)

    pull.push(edits=[(FILE, "    # A single block.\n", "")])
    review.catch_up()
    assert review.findings == ["open", "open"]


@pytest.mark.thorough
def test_the_request_that_made_the_first_patch_can_be_undone_too(site, review, monkeypatch):
    monkeypatch.setattr("triage.investigation.steps.repair.MOST_RECIPE_ATTEMPTS", 0)
    site.ask()
    site.settle()
    (issue,) = site.fork.issues.values()
    line = '        os.environ["BLOCK"] = "32"'
    first, second = (
        f'        self.addCleanup(os.environ.{name}, "BLOCK")' for name in ("pop", "__delitem__")
    )
    issue.comment(f"Please:\n```diff\n {line}\n+{first}\n```")
    issue.comment(f"Please:\n```diff\n {line}\n-{first}\n+{second}\n```")

    answer = review.say(issue, "/agent fix")

    assert "1 of 2 addressed" in answer and "the diff no longer shows it" in answer, answer
    assert review.findings == ["open", "resolved"]


@pytest.mark.thorough
def test_a_request_is_taken_as_it_stands_after_an_edit_and_not_once_it_is_deleted(
    site, review, monkeypatch
):
    monkeypatch.setattr("triage.service.review.edited_comments.LISTING_DELAY", -timedelta(days=1))
    pull = site.in_review()
    name, other = "    def test_c_single(self):", "    def test_grid(self):"
    edited, deleted = (
        suggest(pull, name, f"    # Oen.\n{name}"),
        suggest(pull, other, f"    # No.\n{other}"),
    )
    review.catch_up()
    edited.first.edit(edited.first.body.replace("Oen", "One"))
    deleted.delete()

    assert "1 of 1 addressed" in review.say(pull, "/agent fix")

    source = pull.snapshot().read(FILE)
    assert "# One." in source and "Oen" not in source and "# No." not in source
    assert review.findings == ["resolved"]


def test_a_new_request_that_github_does_not_list_yet_is_kept(site, review, monkeypatch):
    monkeypatch.setattr("triage.service.review.edited_comments.LISTING_DELAY", timedelta(days=1))
    monkeypatch.setattr("triage.service.review.edited_comments.comments_on_pull", lambda *_: [])
    pull = site.in_review()
    pull.comment("Please explain this in a comment.")
    assert "0 of 1 addressed" in review.say(pull, "/agent fix")


def test_a_push_has_no_proof_until_it_passes_and_is_never_forced_away(site, review):
    pull = site.in_review()
    first = pull.head_sha
    pull.force_push(edits=[(FILE, ASSERTION, "self.assertIn(planner.block_size(), (32, 128))")])
    theirs = pull.head_sha

    diff = "```diff\n-        self.assertIn(planner.block_size(), (32, 128))\n"
    diff += f"+        {ASSERTION}\n```"
    review.catch_up()
    assert review.story == [("push", "refused")]
    assert "Proved fix" not in pull.body and theirs[:10] in pull.body
    assert pull.title.startswith("Unproved") and site.investigation().outcome == "diagnosed"
    assert "has no proof" in pull.bot_comments[-1].body

    # No news of this one arrives before our own push is due.
    unseen = pull.push(edits=[(FILE, "class Test", "# Sizes.\nclass Test")])
    assert "1 of 1 addressed" in review.order(f"fix following this:\n{diff}")
    assert review.story == [("push", "refused"), ("fix", "accepted"), ("push", "refused")]
    assert pull.commits == [theirs, unseen, pull.head_sha] and first not in pull.commits
    assert "# Sizes." in pull.snapshot().read(FILE)
    assert "Proved fix" in pull.body and site.investigation().outcome == "fix-proposed"


@pytest.mark.thorough
def test_a_diff_that_its_author_then_pushed_does_not_undo_the_rest_of_the_branch(site, review):
    pull = site.in_review()
    old, new = "    def test_c_single(self):", "    def test_c_single(self):  # One block."
    pull.comment(f"```diff\n-{old}\n+{new}\n```")
    review.catch_up()
    pushed = pull.push(edits=[(FILE, old, new)])
    assert "1 of 1 addressed" in review.say(pull, "/agent fix")
    assert (pull.head_sha, review.findings) == (pushed, ["resolved"])


def test_a_rebase_merges_main_and_a_conflict_is_said_plainly(site, review):
    pull = site.in_review()
    first = pull.head_sha
    assert "Nothing to do" in review.order("rebase")
    main = site.upstream.commit({"README.md": "Widgets.\n"})

    assert f"Rebased onto {main[:10]}, and it passed the gate again" in review.order("rebase")
    assert pull.commits == [first, pull.head_sha] and pull.merge_base == main
    assert pull.files == [FILE] and f"Main is `{main[:10]}`" in pull.body

    head = pull.head_sha
    ours = [row[1:] for row in site.investigation().fix.patch.splitlines() if row.startswith("+ ")][
        -1
    ]
    rival = pull.snapshot().read(FILE).replace(ours, f"{ours}  # Theirs.")
    main = site.upstream.commit({FILE: rival})
    assert f"conflicts with main at `{main[:10]}` in `{FILE}`" in review.order("rebase")
    assert pull.head_sha == head and "Proved fix" in pull.body


def test_reruns_are_new_runs_and_are_capped(site, review):
    site.configure(repository="review.reruns = 1")
    pull = site.in_review()
    before = len(site.rows(RunRow))
    answer = review.order("rerun 50")
    assert "The patch held" in answer and "at most 1 a side" in answer
    assert "the runners are: local" in review.order("rerun on nowhere")
    assert len(site.rows(RunRow)) == before + 2 == before + site.rows(IterationRow)[0].runs
    assert "No commit broke it" in review.order("bisect")
    assert "**Accepted.**" in review.order("verify")
    assert len(pull.commits) == 1


def test_a_model_is_not_taken_at_its_word_and_rounds_are_limited(site, review):
    pull = site.in_review()
    assert "No model is configured" in review.order("fix say why the variable is restored")
    with StandinModel() as model:
        site.configure(f"{model.toml()}attempts = 1", "review.rounds = 1")
        main = (site.project.path / FILE).read_text()
        revised = pull.snapshot().read(FILE).replace("class Test", "# Sizes.\nclass Test")
        model.edits((FILE, main, revised), note="All tasks addressed.")
        thread = pull.inline(FILE, line_of(pull, ASSERTION), "Please explain this in a comment.")
        answer = review.say(pull, "/agent fix the open findings")
        assert ASSERTION in model.prompts[0] and "under review" in model.prompts[0]
        assert "0 of 1 addressed" in answer and "All tasks" not in answer
        assert (review.findings, len(pull.commits)) == (["open"], 2)
        assert len(site.rows(ModelUseRow)) == 1

        assert "needs a person" in review.order("fix the new failure", Channel.SERVICE)
        assert len(model.prompts) == 1 and "needs a person" in pull.bot_comments[-1].body

    thread.resolve()
    review.say(pull, "/agent status")
    assert review.findings == ["resolved"]
    assert "maintainer resolved the thread" in review.status(pull)


def test_a_skip_is_narrow_waived_and_never_called_a_fix(site, review):
    site.configure(publish=False)
    site.proved()
    answer = review.order("skip: the driver is being replaced")
    assert "Skipped, not fixed" in answer and "Nothing was pushed" in answer, answer
    site.configure()
    with site.service.database.begin() as session:
        wake(session, 1)
    site.settle()
    (pull,) = site.fork.pulls
    source = pull.snapshot().read(FILE)
    written = f'@unittest.skipIf(sys.platform=="{sys.platform}","{site.issue.url}"'
    assert written in "".join(source.split())
    assert "# the driver is being replaced" in source
    assert site.investigation().facts.request.evidence.url in source
    body = review.plain(pull.body)
    assert body.startswith("**Not a fix") and "Proved fix" not in body
    assert "**Waived by maintainer:** 'passes after', 'really ran'" in body
    shown = triage_json("show", "1")
    assert (shown["outcome"], shown["patch"]) == ("diagnosed", None) and FORK in pull.url


def test_nothing_is_pushed_during_a_pause_whatever_is_said(site, review):
    pull = site.in_review()
    first = pull.head_sha
    pull.comment("/agent pause")
    name = "    def test_c_single(self):"
    suggest(pull, name, f"    # One element takes one block.\n{name}")
    pull.comment("Please go on.")
    pull.comment("/agent which assertion failed?")
    pull.comment("/agent take the suggestion")
    review.catch_up()
    answer = review.plain(pull.bot_comments[-1].body)
    assert "assertion 2 of 2" in answer and "Still paused." in answer
    for change in (pull.close, pull.reopen):
        change()
        review.catch_up()
    assert site.investigation().stage == "in-review" and site.rows(AgendaRow)[0].paused
    assert pull.commits == [first]
