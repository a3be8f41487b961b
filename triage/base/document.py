"""A report before it is Markdown or terminal output. Its text is always plain, never markup."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from triage.base.text import printable

_CODE = re.compile("\x01([^\x01\x02]*)\x02")


@dataclass(frozen=True)
class Paragraph:
    text: str
    # Set in bold before the text.
    lead: str = ""
    # (text, URL), set after it.
    link: tuple[str, str] | None = None


@dataclass(frozen=True)
class Listing:
    text: str
    language: str = "text"


@dataclass(frozen=True)
class Grid:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Bullets:
    items: tuple[str, ...]


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: tuple["Block", ...]


Block = Paragraph | Listing | Grid | Bullets | Folded


def code(text: object) -> str:
    """Mark a name or a value as code inside a sentence."""
    return "\x01" + printable(" ".join(str(text).split())) + "\x02"


def ticked(text: str) -> str:
    """Mark the `quoted` parts of a sentence as code."""
    return re.sub("`([^`]+)`", lambda found: code(found[1]), text)


def spans(text: str) -> Iterator[tuple[str, bool]]:
    """(text, whether it is code) pairs, on one line and without control characters."""
    for index, part in enumerate(_CODE.split(text)):
        if part:
            yield printable(re.sub(r"\s+", " ", part)), index % 2 == 1


def plain(text: str) -> str:
    return "".join(part for part, _ in spans(text))


def listed(items: Iterable[str], most: int = 6) -> str:
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
