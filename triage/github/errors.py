"""The errors of GitHub requests, as classes that callers can tell apart.

Messages are built from what was asked for, never from a URL, which may be a signed link.
"""

import json
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from triage.base.errors import InputError, ServiceError

# GitHub asks for this pause after a secondary rate limit that names no time.
_SECONDARY_LIMIT_SECONDS = 60


class BadTokenError(InputError):
    """GitHub does not accept the token. Nothing else will work either."""


class UnavailableError(InputError):
    """One resource cannot be read or written. `brief`, if given, is stored as the `reason`."""

    def __init__(self, what: str, reason: str, remedy: str, *, brief: str | None = None) -> None:
        super().__init__(f"cannot {what}: {reason}; {remedy}")
        self.reason = brief or reason


class GoneError(UnavailableError):
    """The resource never existed, is hidden from this token, or has expired."""


class RejectedError(UnavailableError):
    """GitHub understood the request and declined it."""


class OutageError(ServiceError):
    """A temporary failure that is worth retrying. A write may have succeeded all the same."""

    def __init__(self, what: str, reason: str) -> None:
        super().__init__(f"cannot {what}: {reason}; check the network, or try again later")
        self.reason = reason


class RateLimitError(ServiceError):
    """A rate limit stopped the request. It ends in `seconds`, which is at `until`."""

    def __init__(self, seconds: float, *, has_token: bool) -> None:
        until = datetime.fromtimestamp(time.time() + seconds, UTC)
        remedy = "run this again then" + ("" if has_token else ", or set GITHUB_TOKEN to raise it")
        super().__init__(f"GitHub's rate limit holds until {until:%Y-%m-%d %H:%M:%S} UTC; {remedy}")
        self.seconds = seconds
        self.until = until


def api_error(
    what: str, status: int, headers: Mapping[str, str], body: str | bytes, *, has_token: bool
) -> InputError | ServiceError:
    """Return the error for a failed API response. `what` completes "cannot ..."."""
    detail = _explanation(body)
    if status >= 500:
        return OutageError(what, f"GitHub answered {status}")
    if status in (403, 429) and (seconds := _pause(status, headers, detail)) is not None:
        return RateLimitError(seconds, has_token=has_token)
    if status == 401 and has_token:
        return BadTokenError(
            "GitHub rejected GITHUB_TOKEN: it is wrong, revoked or expired; set a valid token"
        )
    if status in (401, 403) and not has_token:
        return UnavailableError(what, "GitHub requires a token", "set GITHUB_TOKEN")
    if status == 403:
        needed = headers.get("x-accepted-github-permissions", "the permissions in docs/service.md")
        return UnavailableError(
            what, f"the token has no permission ({detail})", f"give it {needed}"
        )
    if status == 404:
        access = (
            "that GITHUB_TOKEN can see it" if has_token else "set GITHUB_TOKEN if it is private"
        )
        return GoneError(what, "not found", f"check the name, and {access}")
    if status == 410:
        return GoneError(what, "GitHub has deleted it", "check the link", brief="deleted")
    reason = f"GitHub answered {status} ({detail})"
    return RejectedError(what, reason, "put that right and run this again")


def graphql_error(what: str, headers: Mapping[str, str], body: str) -> InputError | ServiceError:
    """Return the error for a GraphQL response, whose status is 200 whatever went wrong."""
    kinds = {error.get("type") for error in json.loads(body)["errors"]}
    statuses = {"RATE_LIMITED": 429, "RATE_LIMIT": 429, "FORBIDDEN": 403, "NOT_FOUND": 404}
    # An error of no type is how a timeout looks.
    unknown = 502 if "something went wrong" in _explanation(body).lower() else 422
    status = next((status for kind, status in statuses.items() if kind in kinds), unknown)
    return api_error(what, status, headers, body, has_token=True)


def _pause(status: int, headers: Mapping[str, str], detail: str) -> float | None:
    """Return how long a rate limit lasts, or None if this is a plain refusal."""
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0)
    return _SECONDARY_LIMIT_SECONDS if status == 429 or "rate limit" in detail.lower() else None


def _explanation(text: str | bytes) -> str:
    try:
        body = json.loads(text)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        return "no reason given"
    details = [
        error.get("message") or f"{error.get('field')} is {error.get('code')}"
        if isinstance(error, dict)
        else error
        for error in body.get("errors") or ()
    ]
    joined = ", ".join(map(str, details)) or str(body.get("message", "no reason given"))
    return " ".join(joined.split())[:200]
