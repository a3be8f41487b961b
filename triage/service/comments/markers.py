"""The hidden line that ends each of our comments, by which it is found again."""

import re

from triage.base.codec import digest
from triage.github.client import GitHub
from triage.github.comments import Comment
from triage.github.conversation import is_ours

_LAST_LINE = re.compile(r"^<!-- triage:[0-9a-f]{24} -->(?=\s*\Z)", re.MULTILINE)


def marker_for(key: str) -> str:
    return f"<!-- triage:{digest(key)} -->"


def own_marker(github: GitHub, comment: Comment) -> str | None:
    """Return a comment's marker if we wrote it.

    Both the marker and the author must fit: anyone can copy a marker, and the token's user may be a
    person.
    """
    found = _LAST_LINE.search(comment.body)
    return found[0] if found and is_ours(github, comment) else None
