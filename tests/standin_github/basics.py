"""Names, ids, time and the lock, shared by all of the stand-in's state."""

import time
from dataclasses import field
from datetime import UTC, datetime, timedelta
from functools import wraps
from itertools import count

# Links for people are only ever parsed, so they keep the real site's name.
SITE = "https://github.com"
# Who the product is with the token, and as the App.
BOT = "triage-bot"
APP_SLUG = "triage"
APP_BOT = f"{APP_SLUG}[bot]"

_ids = count(1001)


def an_id():
    return field(default_factory=lambda: next(_ids), kw_only=True)


def locked(method):
    """Run a method under its `hub`'s lock, so that no request sees half of a change."""

    @wraps(method)
    def guarded(self, *arguments, **named):
        with self.hub.lock:
            return method(self, *arguments, **named)

    return guarded


def iso(moment):
    return moment and f"{moment:%Y-%m-%dT%H:%M:%SZ}"


class Clock:
    """Real time in whole seconds, as GitHub gives it. It never goes back."""

    def __init__(self):
        self._earliest = datetime.fromtimestamp(0, UTC)

    def now(self):
        return max(datetime.fromtimestamp(int(time.time()), UTC), self._earliest)

    def after(self, moment):
        """Return a time for an action that takes a person at least a second, such as an edit."""
        self._earliest = max(self._earliest, moment + timedelta(seconds=1))
        return self.now()

    def advance(self, seconds):
        self._earliest = self.now() + timedelta(seconds=seconds)
