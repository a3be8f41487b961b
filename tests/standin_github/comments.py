"""The three kinds of comment."""

from dataclasses import dataclass, field
from datetime import datetime
from difflib import SequenceMatcher

from tests.standin_github.basics import an_id, locked


@dataclass(eq=False)
class Comment:
    issue: object = field(repr=False)
    body: str
    author: str
    created: datetime
    updated: datetime
    edited: datetime | None = None
    # (login, content) pairs.
    reacted: list = field(default_factory=list)
    id: int = an_id()

    event = "issue_comment"
    anchor = "issuecomment-"

    @property
    def hub(self):
        return self.issue.hub

    @property
    def url(self):
        return f"{self.issue.url}#{self.anchor}{self.id}"

    @property
    def reactions(self):
        return [content for _, content in self.reacted]

    @locked
    def edit(self, body, by=None):
        changes = {"body": {"from": self.body}}
        self.body = body
        self.updated = self.edited = self.hub.clock.after(self.created)
        self.announce("edited", by or self.author, changes=changes)

    @locked
    def delete(self, by=None):
        self.issue.comments.remove(self)
        self.announce("deleted", by or self.author)

    def announce(self, action, by, **more):
        self.issue.touch()
        self.hub.webhooks.about_comment(self, action, by, **more)


@dataclass(eq=False, kw_only=True)
class Review(Comment):
    # APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED or PENDING.
    state: str
    commit: str

    event = "pull_request_review"
    anchor = "pullrequestreview-"

    @property
    def comments(self):
        return [comment for comment in self.issue.inline_comments if comment.review is self]

    @locked
    def submit(self, state="COMMENTED"):
        """Submit a pending review. Its inline comments appear now, with their old ids and times."""
        pending = self.state == "PENDING"
        self.state = state.upper()
        self.created = self.updated = (
            self.hub.clock.after(self.created) if pending else self.created
        )
        self.announce("submitted", self.author)
        for comment in self.comments:
            comment.updated = self.updated
            comment.announce("created", self.author)


@dataclass(eq=False, kw_only=True)
class Inline(Comment):
    review: Review = field(repr=False)
    path: str
    # None for a comment on the whole file.
    original_line: int | None
    original_start_line: int | None
    original_commit: str
    diff_hunk: str
    line: int | None
    start_line: int | None
    commit: str
    # The thread's first comment, which holds who resolved it.
    parent: "Inline | None" = field(default=None, repr=False)
    resolved_by: str | None = None

    event = "pull_request_review_comment"
    anchor = "discussion_r"

    @property
    def first(self):
        return self.parent or self

    @property
    def replies(self):
        return [c for c in self.issue.inline_comments if c.parent is self.first]

    @property
    def outdated(self):
        return self.line is None and self.original_line is not None

    @property
    def resolved(self):
        return self.first.resolved_by is not None

    def reply(self, body, by="maintainer"):
        return self.issue.reply(self, body, by)

    @locked
    def resolve(self, by="maintainer", resolved=True):
        if resolved != self.resolved:
            self.first.resolved_by = by if resolved else None
            self.hub.webhooks.about_thread(self.first, "resolved" if resolved else "unresolved", by)

    @locked
    def delete(self, by=None):
        self.issue.inline_comments.remove(self)
        self.announce("deleted", by or self.author)

    def follow(self, commit):
        """Move with the lines to a new head, or become outdated if it changed them."""
        if self.line is None:
            return
        git = self.issue.repository.git
        old, new = ((git.at(c).read(self.path) or "").splitlines() for c in (self.commit, commit))
        for start, moved, size in SequenceMatcher(None, old, new, False).get_matching_blocks():
            if start < (self.start_line or self.line) and self.line <= start + size:
                self.line += moved - start
                self.start_line = self.start_line and self.start_line + moved - start
                self.commit = commit
                return
        self.line = self.start_line = None
