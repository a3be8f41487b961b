"""Whether a text cites one particular issue."""

import re

_CITATION = re.compile(
    r"(?<![\w.-])(?P<linked>[\w.-]+/[\w.-]+)/issues/(?P<page>\d{1,12})(?!\w)"
    r"|(?<![\w./&-])(?P<named>[\w.-]+(?:/[\w.-]+)?)?#(?P<short>\d{1,12})(?!\w)"
)


def cites_any(text: str) -> bool:
    return bool(_CITATION.search(text))


def cites(text: str, repository: str | None, number: int) -> bool:
    """By URL, OWNER/REPO#N, REPO#N or #N. With no repository known, any repository's counts."""
    ours = (repository or "").lower()
    for found in _CITATION.finditer(text):
        theirs = (found["linked"] or found["named"] or "").lower()
        if int(found["page"] or found["short"]) == number and (
            not ours or theirs in ("", "issue", "gh", ours, ours.partition("/")[2])
        ):
            return True
    return False
