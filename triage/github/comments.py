"""One model for conversation comments, inline comments and reviews, whether polled or delivered."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from triage.github.client import Json
from triage.github.users import User, user_from

Kind = Literal["conversation", "inline", "review"]


@dataclass(frozen=True)
class Comment:
    """A conversation comment, an inline comment or a review."""

    repository: str
    # Of the issue or pull request.
    number: int
    # Each kind counts its own ids.
    kind: Kind
    id: int
    node_id: str
    author: User
    body: str
    url: str
    created: datetime
    updated: datetime
    edited: bool = False

    # Inline comments. The lines are those of `commit`, and None once a push has changed them or
    # for a comment on a whole file. `start_line` is None for a single line.
    path: str | None = None
    line: int | None = None
    start_line: int | None = None
    original_line: int | None = None
    original_start_line: int | None = None
    # "RIGHT", or "LEFT" for a removed line.
    side: str | None = None
    diff_hunk: str | None = None
    original_commit: str | None = None
    # The thread's first comment.
    in_reply_to: int | None = None
    review_id: int | None = None

    # Inline comments and reviews.
    commit: str | None = None
    # Reviews: "approved", "changes_requested", "commented" or "dismissed".
    state: str | None = None

    @property
    def key(self) -> str:
        """An id that is unique across kinds, and the same however the comment reached us."""
        return f"{self.kind}:{self.id}"


def conversation_comment(repository: str, item: Json) -> Comment:
    return Comment(
        number=_last_number(item["issue_url"]),
        kind="conversation",
        **_common(repository, item, item["created_at"], item["updated_at"]),
    )


def inline_comment(repository: str, item: Json) -> Comment:
    # GitHub may put a comment on a whole file at line 1.
    lines = {} if item.get("subject_type") == "file" else item
    return Comment(
        number=_last_number(item["pull_request_url"]),
        kind="inline",
        **_common(repository, item, item["created_at"], item["updated_at"]),
        path=item["path"],
        line=lines.get("line"),
        start_line=lines.get("start_line"),
        original_line=lines.get("original_line"),
        original_start_line=lines.get("original_start_line"),
        side=item.get("side"),
        diff_hunk=item["diff_hunk"],
        original_commit=item["original_commit_id"],
        in_reply_to=item.get("in_reply_to_id"),
        review_id=item["pull_request_review_id"],
        commit=item["commit_id"],
    )


def review_comment(repository: str, item: Json) -> Comment | None:
    """Parse a review. None for a pending one, or an empty one that holds inline comments."""
    # Webhooks write it in lower case, and the API in upper.
    state, submitted = item["state"].lower(), item.get("submitted_at")
    if not submitted or (state == "commented" and not item["body"]):
        return None
    return Comment(
        number=_last_number(item["pull_request_url"]),
        kind="review",
        **_common(repository, item, submitted, submitted),
        commit=item["commit_id"],
        state=state,
    )


def _common(repository: str, item: Json, created: str, updated: str) -> Json:
    return {
        "repository": repository,
        "id": item["id"],
        "node_id": item["node_id"],
        "author": user_from(item["user"]),
        # The web form sends CRLF.
        "body": (item.get("body") or "").replace("\r\n", "\n"),
        "url": item["html_url"],
        "created": datetime.fromisoformat(created),
        "updated": datetime.fromisoformat(updated),
        "edited": created != updated,
    }


def _last_number(url: str) -> int:
    return int(url.rpartition("/")[2])
