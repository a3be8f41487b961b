"""Text from a log or a model does nothing on GitHub, wherever in a comment it is put."""

import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from triage.analysis.facts.command_parser import parse_comment
from triage.base.document import Bullets, Folded, Grid, Listing, Paragraph, code, ticked
from triage.github.conversation import LONGEST_BODY
from triage.reports.markdown import markdown, within_limit
from triage.service.comments.markers import marker_for

MARKER = marker_for("status:1")
PIECES = ["@octocat", "@", "octocat", "@pytorchbot merge", "@claude", "/agent lgtm", "/retest"]
PIECES += ["Fixes ", "closes:", "#12", "a/b#12", "GH-12", "https://github.com/a/b/issues/12"]
PIECES += [MARKER, "</details>", "`", "``", "```", "\n", "\r", "\u2028", " ", "\\", "|", "&#64;"]
PIECES += ["\x01", "\x02", "\x01`\x02", "\x01\x1b\x02", "\x00", "\x1b[0m"]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join)
PARSER = MarkdownIt().enable("table")
CLOSING = r"(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+([\w./-]*#\d|GH-\d|https://)"


def everywhere(text):
    sentences = (text, code(text), ticked(text), code(text) + code("`") + text)
    inside = (Grid((text, "b"), tuple((each, "end") for each in sentences)), Listing(text))
    blocks = [*map(Paragraph, sentences), Paragraph("x", text), Bullets(sentences)]
    return markdown([*blocks, Folded(text, inside), Paragraph("The end.")])


@given(hostile)
@example("/agent lgtm")
@example("Fixes\n#12")
@example("\x01\x1b\x02@octocat\x01`\x02")
@example("@\x01\x02octocat")
def test_it_mentions_closes_commands_and_forges_nothing(text):
    body = everywhere(text)
    tokens = PARSER.parse(body)
    shown = [c.content for t in tokens for c in t.children or () if c.type == "text"]
    html = [token.content for token in tokens if token.type == "html_block"]
    assert not re.search(r"@\w|#\d|\bGH-\d|://", "\n".join(shown + html))
    assert not re.search(CLOSING, body)
    assert not re.search(r"@pytorchbot\b|@claude|(^|[\n\u2028]) */(agent|retest)(\s|$)", body)
    assert MARKER not in body
    assert parse_comment(body) == []
    assert [each.count("details>") for each in html] == [1, 1]
    assert tokens[-2].content == "The end."


def test_a_diff_and_a_path_are_left_as_they_are():
    diff = "+@unittest.skipIf(x, 'see #12')\n/usr/bin/python -m pytest"
    assert diff in markdown([Listing(diff, "diff")])


def test_many_parts_that_are_left_out_stay_within_the_limit():
    assert len(markdown([Paragraph("x" * 50)] * 3000)) < LONGEST_BODY - len(MARKER)


def test_a_joined_text_is_cut_outside_its_fences():
    part = markdown([Paragraph("Log:"), Listing("@octocat ```\n" * 1400)])
    tokens = PARSER.parse(cut := within_limit(part * 5))
    assert len(cut) < LONGEST_BODY - len(MARKER)
    assert [token.type for token in tokens].count("fence") == 3
    assert "left out" in tokens[-2].content
    assert within_limit(part) == part
