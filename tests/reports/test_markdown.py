"""Text from logs, issues and models stays text, as a real Markdown parser reads it."""

import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from triage.base.document import Bullets, Folded, Grid, Listing, Paragraph, code
from triage.reports.markdown import markdown

PIECES = ["`", "```", "~~~", "\n", "\r", "|", "*", "_", "<b>", "</details>", "[a](b)", "!", "\\"]
PIECES += ["@octocat", "#12", "# ", "- ", "1. ", "&amp;", "x", " ", "\x1b[31m", "\x01", "<!--"]
hostile = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
PARSER = MarkdownIt().enable(["table", "strikethrough"])


def document(text):
    sentence = f"{text}said {code(f'x{text}')} there"
    inside = (Grid(("a", "b"), ((sentence, "end"),)), Listing(f"{text}x"), Bullets((sentence,)))
    return markdown([Paragraph(sentence), Folded("More", inside), Paragraph("The end.")])


def structure(text):
    tokens = PARSER.parse(text)
    inner = (child for token in tokens for child in token.children or ())
    return [token.type for token in (*tokens, *inner) if token.type != "text"]


@given(hostile)
@example("12. ")
@example("\\|")
@example("    ")
def test_no_text_changes_the_structure(text):
    assert structure(document(text)) == structure(document(""))


@given(hostile)
def test_no_text_mentions_a_person_or_an_issue(text):
    children = (child for token in PARSER.parse(document(text)) for child in token.children or ())
    words = "".join(child.content for child in children if child.type == "text")
    assert not re.search(r"@\w|#\d|\x1b", words)


def test_a_log_cannot_command_a_bot_even_from_inside_a_fence():
    text = markdown([Listing("@pytorchbot merge\n  /agent lgtm\n@unittest.skip")])
    assert not re.search(r"^\s*(@pytorchbot|/agent)", text, re.MULTILINE)
    assert "\n@unittest.skip\n" in text


def test_a_report_stays_within_githubs_limit_with_its_fences_closed():
    text = markdown([Listing("x" * 100_000)] * 5 + [Paragraph("The end.")])
    assert len(text) < 65_536
    assert PARSER.parse(text)[-2].content == "The end."
