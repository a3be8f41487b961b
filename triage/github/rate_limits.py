"""What the whole process shares about GitHub's limits: what is left, and the pace of writes."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Quota:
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
    """What GitHub last said of each limit. Costs no request."""
    with _lock:
        return [_quotas[key] for key in sorted(_quotas)]


def note_quota(credential: str, headers: Mapping[str, str]) -> None:
    figures = [headers.get(f"x-ratelimit-{name}", "") for name in ("limit", "remaining", "reset")]
    if not all(figure.isdecimal() for figure in figures):
        return
    limit, remaining, reset = map(int, figures)
    resource = headers.get("x-ratelimit-resource", "core")
    quota = Quota(credential, resource, limit, remaining, datetime.fromtimestamp(reset, UTC))
    with _lock:
        _quotas[credential, resource] = quota


def throttle_write(api: str, seconds_apart: float) -> None:
    with _write_lock:
        if api in _last_writes:
            time.sleep(max(_last_writes[api] + seconds_apart - time.monotonic(), 0))
        _last_writes[api] = time.monotonic()
