"""Send one request to GitHub's API with a given credential."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import github
import requests
from requests.utils import parse_header_links

from triage.base.errors import ServiceError
from triage.github.addresses import API_VERSION
from triage.github.errors import OutageError, api_error
from triage.github.rate_limits import note_quota

Json = dict[str, Any]
Query = Mapping[str, str | int]

NOT_MODIFIED = 304
GRAPHQL = "/graphql"


@dataclass(frozen=True)
class Credential:
    """A token, or the lack of one, with which to call GitHub."""

    # Under which its rate limit is noted; None for one that is not ours.
    name: str | None
    secret: str | None = field(repr=False)
    # Known beforehand only for an App.
    login: str | None = None


@dataclass(frozen=True)
class ApiResponse:
    """The status, headers and body of an API response."""

    status: int
    headers: Mapping[str, str]
    text: str

    def json(self, what: str) -> Any:
        try:
            return json.loads(self.text) if self.text else {}
        except ValueError:
            raise OutageError(what, "GitHub's answer was cut short") from None

    @property
    def next_page(self) -> str | None:
        links = parse_header_links(self.headers.get("link", ""))
        return next((link["url"] for link in links if link.get("rel") == "next"), None)


class Transport:
    """Sends requests through PyGithub, with no retries or caching."""

    def __init__(self, url: str) -> None:
        self._url = url
        # PyGithub's connection holds one request's URL between two calls.
        self._lock = threading.Lock()
        self._requesters: dict[str | None, tuple[Credential, github.Requester.Requester]] = {}

    def send(
        self,
        credential: Credential,
        verb: str,
        path: str,
        what: str,
        *,
        query: Query | None = None,
        body: Json | None = None,
        etag: str | None = None,
    ) -> ApiResponse:
        """Return a success, or NOT_MODIFIED if `etag` still holds. Raise for anything else."""
        not_github = ServiceError(
            f"cannot {what}: {self._url} does not answer as GitHub's API does; check GITHUB_API_URL"
        )
        if not path.startswith(("/", f"{self._url}/")):
            raise not_github
        headers = {"If-None-Match": etag} if etag else {}
        try:
            with self._lock:
                requester = self._requester(credential)
                url = requester.graphql_url if path == GRAPHQL else path.removeprefix(self._url)
                response = ApiResponse(
                    *requester.requestJson(verb, url, dict(query or {}), headers, body)
                )
        except requests.RequestException as error:
            reason = f"no answer from {self._url} ({type(error).__name__})"
            raise OutageError(what, reason) from None
        except RuntimeError:
            # PyGithub raises this for a redirect to another host or scheme.
            raise not_github from None
        if credential.name:
            note_quota(credential.name, response.headers)
        if response.status >= 300 and response.status != NOT_MODIFIED:
            signed_in = credential.secret is not None
            raise api_error(
                what, response.status, response.headers, response.text, has_token=signed_in
            )
        is_json = response.headers.get("content-type", "").startswith("application/json")
        if not is_json and response.status not in (204, NOT_MODIFIED):
            raise not_github
        return response

    def _requester(self, credential: Credential) -> github.Requester.Requester:
        known = self._requesters.get(credential.name)
        if known is None or known[0] != credential:
            requester = github.Github(
                base_url=self._url,
                auth=github.Auth.Token(credential.secret) if credential.secret else None,
                api_version=API_VERSION,
                user_agent="triage",
                timeout=30,
                # PyGithub's own policy repeats a POST that may have landed.
                retry=None,
                seconds_between_requests=None,
                seconds_between_writes=None,
            ).requester
            known = self._requesters[credential.name] = (credential, requester)
        return known[1]
