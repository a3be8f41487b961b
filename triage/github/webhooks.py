"""Verify and parse webhook deliveries."""

import hashlib
import hmac
import json
from dataclasses import dataclass, replace
from urllib.parse import parse_qs

from triage.base.errors import InputError
from triage.github.client import Json
from triage.github.comments import Comment, conversation_comment, inline_comment, review_comment
from triage.github.users import User, user_from

# Events about CI, each of which holds its subject under its own name.
_CI_EVENTS = ("check_run", "check_suite", "workflow_job", "workflow_run")


@dataclass(frozen=True)
class Hint:
    """A notice that something changed. Deliveries come late, twice and out of order: reread it."""

    repository: str
    event: str
    action: str | None
    sender: User
    # Of an issue or a pull request.
    number: int | None = None
    is_pull: bool = False
    # A pull request's head, the commit that CI ran on, or a branch's new tip.
    commit: str | None = None
    # That was pushed to.
    branch: str | None = None


def is_signed(body: bytes, signature: str | None, secret: str) -> bool:
    """Check the raw body against the X-Hub-Signature-256 header. An empty secret never matches."""
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    given = (signature or "").encode(errors="replace")
    return bool(secret) and hmac.compare_digest(expected.encode(), given)


def parse_delivery(event: str, body: bytes) -> Comment | Hint | None:
    """Return a new comment or review, else a hint; None for a ping or with no repository.

    `event` is the X-GitHub-Event header, which is not signed. `body` is JSON, or a form with it.
    """
    try:
        is_form = body.startswith(b"payload=")
        payload = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
        if event == "ping" or not payload.get("repository"):
            return None
        repository = payload["repository"]["full_name"]
        return _new_comment(event, repository, payload) or _hint(event, repository, payload)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(
            "the delivery is not a payload of the event that it names; check the webhook's sender"
        ) from None


def _new_comment(event: str, repository: str, payload: Json) -> Comment | None:
    match event, payload.get("action"):
        case "issue_comment", "created":
            return conversation_comment(repository, payload["comment"])
        case "pull_request_review_comment", "created":
            # Its times differ if it waited in a pending review.
            return replace(inline_comment(repository, payload["comment"]), edited=False)
        case "pull_request_review", "submitted":
            return review_comment(repository, payload["review"])
    return None


def _hint(event: str, repository: str, payload: Json) -> Hint:
    hint = Hint(repository, event, payload.get("action"), user_from(payload.get("sender")))
    if pull := payload.get("pull_request"):
        return replace(hint, number=pull["number"], is_pull=True, commit=pull["head"]["sha"])
    if issue := payload.get("issue"):
        return replace(hint, number=issue["number"], is_pull="pull_request" in issue)
    if event in _CI_EVENTS:
        return replace(hint, commit=payload[event]["head_sha"])
    if event == "status":
        return replace(hint, commit=payload["sha"])
    if event == "push" and payload["ref"].startswith("refs/heads/"):
        tip = None if payload.get("deleted") else payload["after"]
        return replace(hint, commit=tip, branch=payload["ref"].removeprefix("refs/heads/"))
    return hint
