"""Render a report for GitHub, where text could otherwise mention people, link or break out."""

import html
import re
from collections.abc import Iterable
from urllib.parse import quote

from triage.reports.document import Block, Bullets, Folded, Grid, Listing, Paragraph, spans
from triage.reports.failures import printable

# GitHub refuses 65,536.
MOST_CHARACTERS = 60_000
MOST_LISTING_CHARACTERS = 20_000
_BREAK = "\u200b"
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])")
# What would open a heading or a list.
_BLOCK_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#+=-]))(.)")
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)
_COMMAND = re.compile(r"^(\s*)(@(?=\w*bot\b)|/(?=agent\b))", re.IGNORECASE | re.MULTILINE)


def without_references(text: str) -> str:
    """Nothing in the result notifies a person or leaves a link on an issue."""
    return _REFERENCE.sub(lambda found: found[0] + _BREAK, text)


def _fence(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))


def _inline(text: str, in_table: bool = False) -> str:
    parts = []
    for part, is_code in spans(text):
        if is_code:
            gap = " " * ("`" in part)
            shown = part.replace("|", "\\|") if in_table else part
            parts.append(f"{_fence(part, 1)}{gap}{shown}{gap}{_fence(part, 1)}")
        else:
            parts.append(without_references(_MARKUP.sub(r"\\\g<0>", part)))
    return _BLOCK_MARK.sub(r"\1\\\2", "".join(parts).strip())


def _listing(block: Listing) -> str:
    text = printable(block.text.replace("\r\n", "\n")).rstrip("\n")
    if len(text) > MOST_LISTING_CHARACTERS:
        text = text[:MOST_LISTING_CHARACTERS] + "\n[cut here]"
    # Other bots read commands even inside a fence.
    text = _COMMAND.sub(rf"\1\2{_BREAK}", text)
    return f"{_fence(text, 3)}{block.language}\n{text}\n{_fence(text, 3)}"


def _render(block: Block) -> str:
    match block:
        case Paragraph(text, lead, link):
            parts = [lead and f"**{_inline(lead)}**", _inline(text)]
            if link and link[1].startswith(("https://", "http://")):
                parts.append(f"[{_inline(link[0])}]({quote(link[1], safe=':/?#&=%')})")
            return " ".join(filter(None, parts))
        case Listing():
            return _listing(block)
        case Grid(header, rows):
            cells = [[_inline(cell, in_table=True) for cell in row] for row in (header, *rows)]
            cells.insert(1, ["---"] * len(header))
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case Bullets(items):
            return "\n".join(f"- {_inline(item)}" for item in items)
        case Folded(title, blocks):
            inside = "\n\n".join(map(_render, blocks))
            return f"<details><summary>{html.escape(title)}</summary>\n\n{inside}\n\n</details>"


def markdown(blocks: Iterable[Block]) -> str:
    """Whole blocks are left out if the text would be too long for GitHub."""
    kept, room = [], MOST_CHARACTERS
    for text in map(_render, blocks):
        kept.append(text if len(text) < room else "(A part that is too long is left out.)")
        room -= len(kept[-1]) + 2
    return "\n\n".join(kept) + "\n"
