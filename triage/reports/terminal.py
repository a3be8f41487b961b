"""Render a report for a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from triage.base.document import Block, Bullets, Folded, Grid, Listing, Paragraph, spans
from triage.base.text import printable

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_WIDEST = 100


def _text(text: str, style: str = "") -> Text:
    parts = ((part, "cyan" if is_code else "") for part, is_code in spans(text))
    return Text.assemble(*parts, style=style)


def _print_listing(console: Console, block: Listing) -> None:
    # Unwrapped and unindented where it may be copied: a command, or a diff to apply.
    margin = "    " * (block.language == "text")
    for line in printable(block.text).rstrip("\n").split("\n"):
        style = _DIFF_STYLES.get(line[:1], "") if block.language == "diff" else ""
        console.print(Text(margin + line, style), soft_wrap=True)


def _print_block(console: Console, block: Block) -> None:
    width = min(console.width, _WIDEST)
    match block:
        case Paragraph(text, lead, link):
            parts = (_text(lead, "bold"), _text(text))
            console.print(Text(" ").join(filter(None, parts)), width=width)
            if link:
                console.print(Text(printable(link[1]), "underline"), soft_wrap=True)
        case Listing():
            _print_listing(console, block)
        case Grid(header, rows):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for title in header:
                table.add_column(title, overflow="fold")
            for row in rows:
                table.add_row(*map(_text, row))
            console.print(table)
        case Bullets(items):
            table = Table.grid(padding=(0, 1))
            for item in items:
                table.add_row("-", _text(item))
            table.columns[-1].overflow = "fold"
            console.print(table, width=width)
        case Folded(title, blocks):
            print_report(console, [Paragraph("", title), *blocks])


def print_report(console: Console, blocks: Iterable[Block]) -> None:
    for index, block in enumerate(blocks):
        if index and not isinstance(block, Bullets):
            console.print()
        _print_block(console, block)
