"""Reading a reviewer's comment as requests and questions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.service.review.feedback import points_at_findings, points_in
from triage.service.review.findings import points_of
from triage.service.review.patch_writer import ChangeRequest
from triage.service.review.suggestions import (
    diffs_in,
    suggestions_in,
)
from triage.store.tables.comments import CommentRow


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("Thanks, looks good to me! :+1:", []),
        ("LGTM", []),
        ("I will look at it tomorrow.", []),
        ("> Please rename it.\n\nAgreed.", []),
        ("<!-- please do this -->\n<details>Use another name.</details>", []),
        ("Nice. Please use a fixture.", ["request"]),
        ("Could you rename `a` to `b`?", ["request"]),
        ("Could you explain why it fails?", ["question"]),
        ("Why 32? Please say so in a comment.", ["question", "request"]),
        (
            "\ufeffTwo things:\r\n1. Rename it\r\n   everywhere.\r\n2. Drop the sleep.",
            ["request"] * 2,
        ),
        ("Please change these:\n- the name\n- the seed\n\nThanks!", ["request"] * 2),
        ("Walkthrough:\n- Adds a clean-up.\n- Touches one file.", []),
        ("Use this:\n```python\n- 1\nx = y if z else w  # why?\n```", ["request"]),
        ("```diff\n-a\n+b\n```", ["request"]),
        ("1. Apply this:\n```diff\n-a\n+b\n```\n2. Also add a test for it.", ["request"] * 2),
        ("So:\n```diff\n-a\n+b\n```\nAlso rename it. Why 32?", ["request", "question", "request"]),
        ("Summary.\n<details>\n\n```diff\n-a\n+b\n```\n\n</details>", []),
    ],
)
def test_a_comment_is_read_as_requests_and_questions(body, kinds):
    assert [point.kind for point in points_in(body)] == kinds


def test_a_remark_on_a_line_is_a_request_unless_it_is_praise():
    assert points_in("This leaks too.", inline=True, demanding=True)[0].text == "This leaks too."
    assert not points_in("Good catch, thanks", inline=True, demanding=True)


@pytest.mark.parametrize(
    ("above", "others", "own"),
    [
        ("Please seed it. Why 32?\n\nA typo:", ["Why 32?", "Please seed it."], "A typo:"),
        ("Please seed it. Also a typo:", ["Please seed it."], "Also a typo:"),
        ("Please seed it.\n\nSomething like this:", [], "Please seed it. Something like this:"),
        ("It varies.\n\nA seed would help.\n", [], "It varies. A seed would help."),
        ("Use a seed.\n\nApply this diff to set it:", [], "Use a seed. Apply this diff to set it:"),
        ("Use a seed.\n\nAlso, it has a typo:", ["Use a seed."], "Also, it has a typo:"),
        ("Why not seed it?", [], "Why not seed it?"),
    ],
)
def test_a_suggestion_meets_only_the_words_that_lead_to_it(above, others, own):
    *rest, last = points_in(f"{above}\n```suggestion\nx\n```", inline=True, demanding=True)
    assert [point.text for point in rest] == others
    assert last.text.partition("\n")[0].strip() == own and suggestions_in(last.text) == [["x"]]


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ("Use a seed.\n/agent pause\n\nPlease rename it.", ["Use a seed.", "Please rename it."]),
        ("/agent rerun 5\n- Drop the sleep.\n/agent fix\nAdd a seed.", ["Drop the sleep."]),
        ("/agent accept\nThe count should be 4 now.", []),
        ("/agent pause\nPlease do not push until I have looked.", []),
        ("/agent resume\nI have pushed a commit.", []),
        ("/agent skip it miscounts\nRemove it with the next driver.", []),
    ],
)
def test_feedback_below_a_command_that_takes_no_text_is_kept(body, texts):
    comment = CommentRow(kind="inline", github_id=1, thread_start=1, details={})
    assert [point.text for point in points_of(comment, body)] == texts


def test_a_bots_folded_suggestion_is_still_its_request():
    body = "It leaks.\n<details>\n\n```suggestion\n    x = 1\n```\n\n</details>"
    (point,) = points_in(body, inline=True, demanding=True)
    assert suggestions_in(point.text) == [["    x = 1"]]


@given(st.text(alphabet="`~-+ \n\r?.:a1\ue001>"))
def test_any_text_can_be_read(text):
    assert all(point.text for point in points_in(text, inline=True, demanding=True))


def test_only_a_person_gives_a_patch():
    text = "```diff\n-a\n+b\n```"
    assert (
        ChangeRequest(text, "maintainer").is_exact
        and not ChangeRequest(text, "ci", from_ci=True).is_exact
    )
    assert suggestions_in("````suggestion\r\n```\r\n````\n```suggestion\n```") == [["```"], []]
    assert diffs_in("So:\n--- a/x\n+++ b/x\n-a\n+b") == ["--- a/x\n+++ b/x\n-a\n+b\n"]
    assert points_at_findings("the open findings, please") and points_at_findings("")
    assert not points_at_findings("the comment about the seed")
