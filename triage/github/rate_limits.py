"""The process's record of GitHub's rate limits, and the throttle on its writes."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Quota:
    """What is left of one rate limit for one credential."""

    # Never a secret: "token", "anonymous", "app", or "app:OWNER" for an installation.
    credential: str
    # "core", "search" or "graphql".
    resource: str
    limit: int
    remaining: int
    reset: datetime


_lock = threading.Lock()
_quotas: dict[tuple[str, str], Quota] = {}
_write_lock = threading.Lock()
_last_writes: dict[str, float] = {}


def quotas() -> list[Quota]:
    """Return what GitHub last said of each limit, without making a request."""
    with _lock:
        return [_quotas[key] for key in sorted(_quotas)]


def note_quota(credential: str, headers: Mapping[str, str]) -> None:
    """Record the rate limit that a response's headers report."""
    figures = [headers.get(f"x-ratelimit-{name}", "") for name in ("limit", "remaining", "reset")]
    if not all(figure.isdecimal() for figure in figures):
        return
    limit, remaining, reset = map(int, figures)
    resource = headers.get("x-ratelimit-resource", "core")
    quota = Quota(credential, resource, limit, remaining, datetime.fromtimestamp(reset, UTC))
    with _lock:
        _quotas[credential, resource] = quota


def throttle_write(api: str, seconds_apart: float) -> None:
    """Wait until `seconds_apart` have passed since the last write to this API."""
    with _write_lock:
        if api in _last_writes:
            time.sleep(max(_last_writes[api] + seconds_apart - time.monotonic(), 0))
        _last_writes[api] = time.monotonic()
