"""Find the commands in a comment: lines that start with /agent and are their author's own words."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from triage.analysis.facts.commands import PREFIX

_START = re.compile(rf" {{0,3}}{PREFIX}(?:[:,]|(?=\s|$))", re.IGNORECASE)
# What a mail program adds below a reply. The first may be wrapped over two lines.
_MAIL_TAIL = re.compile(
    r"On (?=.{0,80}\d).{0,200}(?:\n.{0,200})?\bwrote: *$|-{3,} ?(?:Original|Forwarded) Message"
    r"|(?:_{20,}\n+)?From: .*\n(?:Sent|To): |-- $|Sent from my \w+"
    r"|(?:—\n)?Reply to this email directly|You are receiving this because",
    re.IGNORECASE | re.MULTILINE,
)
_HIDING = re.compile(
    r"<(/?)(?:blockquote|pre|code|details|samp|kbd|tt|script|style|textarea)\b|(<!--)|(-->)", re.I
)
# A private-use character, around the number of the line that it was put on.
_TAG = "\ue000"
_TAGGED = re.compile(rf"^(?i:{PREFIX})[:,]?{_TAG}(\d{{1,6}}){_TAG}")
_MARKDOWN = MarkdownIt("commonmark")


def split_comment(body: str) -> tuple[str, list[str]]:
    """Return the text above the first command, and what follows each /agent, as written."""
    lines = re.split(r"\r\n?|\n", body.removeprefix("\ufeff"))
    found = {number: start for number, line in enumerate(lines) if (start := _START.match(line))}
    if not found:
        return body, []
    # Tags show where in the parsed comment each of those lines ends up.
    tagged = [
        f"{line[: found[number].end()]}{_TAG}{number}{_TAG}{line[found[number].end() :]}"
        if number in found
        else line.replace(_TAG, "")
        for number, line in enumerate(lines)
    ]
    tokens = _MARKDOWN.parse("\n".join(tagged))
    end = _mail_tail(lines, tokens)
    starts = sorted(
        number for number in found.keys() & set(_unquoted_lines(tokens)) if number < end
    )
    texts = [
        "\n".join([lines[start][found[start].end() :], *lines[start + 1 : stop]])
        for start, stop in zip(starts, [*starts[1:], end], strict=False)
    ]
    return "\n".join(lines[: min(starts, default=end)]), texts


def _unquoted_lines(tokens: Sequence[Token]) -> Iterator[int]:
    """Yield the numbers of the tagged lines outside quotes, code, and HTML that hides or quotes."""
    quotes = hidden = 0
    for block in tokens:
        quotes += block.nesting if block.tag == "blockquote" else 0
        for token in block.children or [block]:
            if token.type in ("html_block", "html_inline"):
                # A pasted screenshot makes HTML of all lines down to the next blank one.
                for line in token.content.split("\n"):
                    if not quotes and not hidden and token.type == "html_block":
                        yield from map(int, _TAGGED.findall(line.lstrip(" ")))
                    for mark in _HIDING.finditer(line):
                        hidden = max(hidden + (-1 if mark[1] or mark[3] else 1), 0)
            elif token.type == "text" and not quotes and not hidden:
                yield from map(int, _TAGGED.findall(token.content))


def _mail_tail(lines: Sequence[str], tokens: Sequence[Token]) -> int:
    """Return the line at which a mail program's footer starts, or the number of lines."""
    spans = (token.map for token in tokens if token.type == "fence" and token.map)
    fenced = {number for start, stop in spans for number in range(start, stop)}
    for number in range(len(lines)):
        if number not in fenced and _MAIL_TAIL.match("\n".join(lines[number : number + 4])):
            return number
    return len(lines)
