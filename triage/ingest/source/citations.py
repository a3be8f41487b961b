"""The issues that a text cites."""

import re

_CITATION = re.compile(
    r"(?<![\w.-])(?P<linked>[\w.-]+/[\w.-]+)/issues/(?P<page>\d{1,12})(?!\w)"
    r"|(?<![\w./&-])(?P<named>[\w.-]+(?:/[\w.-]+)?)?#(?P<short>\d{1,12})(?!\w)"
)


def cites_any(text: str) -> bool:
    return bool(_CITATION.search(text))


def numbers_cited(text: str, repository: str | None, *, bare: bool = True) -> set[int]:
    """By URL, OWNER/REPO#N, REPO#N or, if `bare`, #N. With no repository known, any one's count."""
    ours = (repository or "").lower()
    names = (ours, ours.partition("/")[2], *(("", "issue", "gh") if bare else ()))
    return {
        int(found["page"] or found["short"])
        for found in _CITATION.finditer(text)
        if not ours or (found["linked"] or found["named"] or "").lower() in names
    }
