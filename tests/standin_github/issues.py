"""An issue, and what a pull request shares with one."""

from dataclasses import dataclass, field
from datetime import datetime

from tests.standin_github.basics import APP_BOT, BOT, an_id, locked
from tests.standin_github.comments import Comment


@dataclass(eq=False)
class Event:
    kind: str
    actor: str
    created: datetime
    commit: str | None = None
    label: str | None = None
    id: int = an_id()


@dataclass(eq=False)
class Issue:
    repository: object = field(repr=False)
    number: int
    title: str
    body: str | None
    author: str
    created: datetime
    updated: datetime
    labels: tuple = ()
    state: str = "open"
    state_reason: str | None = None
    closed_at: datetime | None = None
    # False while the search has not yet caught up with it.
    indexed: bool = True
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list, repr=False)
    id: int = an_id()

    @property
    def hub(self):
        return self.repository.hub

    @property
    def url(self):
        return f"{self.repository.url}/issues/{self.number}"

    @property
    def all_comments(self):
        return list(self.comments)

    @property
    def bot_comments(self):
        """What the product wrote here, inline replies too, oldest first."""
        return [c for c in self.all_comments if c.author in (BOT, APP_BOT) and c.body]

    @locked
    def comment(self, body, by="maintainer"):
        now = self.hub.clock.now()
        comment = Comment(self, body, by, now, now)
        self.comments.append(comment)
        comment.announce("created", by)
        return comment

    @locked
    def edit(self, *, by="maintainer", **fields):
        """Change the `title`, the `body`, or a pull request's `base`."""
        changed = {name: new for name, new in fields.items() if getattr(self, name) != new}
        changes = {name: {"from": getattr(self, name)} for name in changed}
        for name, new in changed.items():
            setattr(self, name, new)
        if changed:
            self.happened("edited", by, changes=changes)

    @locked
    def close(self, by="maintainer", *, commit=None, reason="completed"):
        if self.state == "open":
            self.state, self.state_reason = "closed", reason
            self.closed_at = self.hub.clock.after(self.updated)
            self.record("closed", by, commit=commit)
            self.happened("closed", by)

    @locked
    def reopen(self, by="maintainer"):
        if self.state == "closed":
            self.state, self.state_reason, self.closed_at = "open", "reopened", None
            self.record("reopened", by)
            self.happened("reopened", by)

    @locked
    def label(self, *names, by="maintainer"):
        for name in names:
            if name not in self.labels:
                self.labels = (*self.labels, name)
                self.record("labeled", by, label=name)
                self.happened("labeled", by, label=name)

    @locked
    def unlabel(self, name, by="maintainer"):
        self.labels = tuple(label for label in self.labels if label != name)
        self.record("unlabeled", by, label=name)
        self.happened("unlabeled", by, label=name)

    def touch(self):
        """Update the time. As on GitHub, a second comment in the same second does not move it."""
        self.updated = self.hub.clock.now()

    def record(self, kind, by, **about):
        self.events.append(Event(kind, by, self.hub.clock.now(), **about))

    def happened(self, action, by, **more):
        self.updated = self.hub.clock.after(self.updated)
        self.hub.webhooks.about_issue(self, action, by, **more)
