"""GitHub's API client. It returns plain JSON, since PyGithub's objects make hidden requests."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlencode

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.github.addresses import api_url, repository_in, repository_path, write_seconds
from triage.github.credentials import Credentials
from triage.github.errors import BadTokenError, UnavailableError, graphql_error
from triage.github.rate_limits import throttle_write
from triage.github.retries import with_retries
from triage.github.transport import GRAPHQL, NOT_MODIFIED, ApiResponse, Transport
from triage.github.transport import Json as Json
from triage.github.transport import Query as Query

PAGE_SIZE = 100
_MOST_CACHED_CHARACTERS = 32 << 20


class ResponseCache:
    """The latest response for each URL, so that an unchanged one costs no rate limit.

    GitHub checks each ETag against what the caller may see now.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cache: OrderedDict[str, ApiResponse] = OrderedDict()
        self._characters = 0

    def get(self, url: str) -> ApiResponse | None:
        with self._lock:
            return self._cache.get(url)

    def keep(self, url: str, response: ApiResponse) -> None:
        with self._lock:
            if earlier := self._cache.pop(url, None):
                self._characters -= _size(earlier)
            self._cache[url] = response
            self._characters += _size(response)
            while self._characters > _MOST_CACHED_CHARACTERS:
                self._characters -= _size(self._cache.popitem(last=False)[1])


def _size(response: ApiResponse) -> int:
    # The headers count too, or a poll's empty lists would pile up.
    return len(response.text) + 4096


_cache = ResponseCache()
# By API and token.
_logins: dict[tuple[str, str | None], str] = {}


class GitHub:
    """A client for the REST and GraphQL APIs. Cheap to make; threads sharing one take turns.

    Each `what` completes "cannot ..." in an error. The credential is chosen by the repository in
    the path, or by `repository` where it has none. Every GET is conditional.
    """

    def __init__(self, settings: Settings) -> None:
        self.url = api_url(settings)
        self.credentials = Credentials(settings)
        self.has_token = self.credentials.present
        self._transport = Transport(self.url)
        self._write_seconds = write_seconds(settings)

    def login(self, repository: str) -> str:
        """Return who we write as in that repository: `slug[bot]`, or the token's user."""
        credential = self.credentials.for_repository(repository)
        if credential.login:
            return credential.login
        key, what = (self.url, credential.secret), "learn whose token this is"
        if key not in _logins:
            try:
                _logins[key] = self.get("/user", what)["login"]
            except UnavailableError:
                # A workflow's own token belongs to no user.
                viewer = self.graphql(repository, "query Viewer { viewer { login } }", what)
                _logins[key] = viewer["viewer"]["login"]
        return _logins[key]

    def repository(self, name: str) -> Json:
        return self.get(repository_path(name), f"read the repository {name}")

    def issue(self, repository: str, number: int) -> tuple[Json, list[Json]]:
        """Return an issue and all its comments, oldest first."""
        what = f"read {repository}#{number}"
        issue = self.get(f"{repository_path(repository)}/issues/{number}", what)
        if "pull_request" in issue:
            raise InputError(f"{repository}#{number} is a pull request; give an issue")
        # A transferred issue has another number, so its own link is followed.
        return issue, list(self.each(issue["comments_url"], what)) if issue["comments"] else []

    def get(
        self, path: str, what: str, query: Query | None = None, *, repository: str | None = None
    ) -> Json:
        repository = repository or self._repository_in(path)
        body: Json = with_retries(lambda: self._read(repository, path, what, query))[0]
        return body

    def each(
        self, path: str, what: str, query: Query | None = None, *, key: str | None = None
    ) -> Iterator[Json]:
        """Yield a list's items, fetching each page only when it is reached."""
        for page in self.pages(path, what, query):
            yield from page[key] if key else page

    def pages(
        self,
        path: str,
        what: str,
        query: Query | None = None,
        *,
        repository: str | None = None,
        longest_wait: float = 0,
    ) -> Iterator[Any]:
        """Yield a list's pages, waiting out a rate limit of up to `longest_wait` seconds."""
        # Later links name the repository only by its id.
        repository = repository or self._repository_in(path)
        following: str | None = path
        query = {"per_page": PAGE_SIZE, **(query or {})}
        while following:
            read = partial(self._read, repository, following, what, query)
            page, following = with_retries(read, longest_wait)
            yield page
            query = None

    def write(self, verb: str, path: str, what: str, body: Json | None = None) -> Json:
        """Make one attempt at a write. After an outage, check for it before writing again.

        A response without a body gives an empty dict.
        """
        throttle_write(self.url, self._write_seconds)
        response = self._send(self._repository_in(path), verb, path, what, body=body)
        answer: Json = response.json(what)
        return answer

    def write_idempotent(self, verb: str, path: str, what: str, body: Json | None = None) -> Json:
        """Make a write that does no harm when it arrives twice, with retries."""
        return with_retries(lambda: self.write(verb, path, what, body))

    def graphql(self, repository: str, document: str, what: str, **variables: Any) -> Json:
        """Run a query and return its data. It is retried, so a mutation must be safe to repeat."""

        def attempt() -> Json:
            if document.lstrip().startswith("mutation"):
                throttle_write(self.url, self._write_seconds)
            body = {"query": document, "variables": variables}
            response = self._send(repository, "POST", GRAPHQL, what, body=body)
            answer = response.json(what)
            if answer.get("errors"):
                raise graphql_error(what, response.headers, response.text)
            data: Json = answer["data"]
            return data

        return with_retries(attempt)

    def _read(
        self, repository: str | None, path: str, what: str, query: Query | None
    ) -> tuple[Any, str | None]:
        url = f"{self.url}{path.removeprefix(self.url)}?{urlencode(query or {})}"
        earlier = _cache.get(url)
        etag = earlier.headers["etag"] if earlier else None
        response = self._send(repository, "GET", path, what, query=query, etag=etag)
        if earlier and response.status == NOT_MODIFIED:
            response = earlier
        body = response.json(what)
        # An ETag covers only the body, so it would not show that a full last page got a successor.
        may_grow = isinstance(body, list) and len(body) >= PAGE_SIZE and not response.next_page
        if "etag" in response.headers and not may_grow:
            _cache.keep(url, response)
        return body, response.next_page

    def _send(
        self, repository: str | None, verb: str, path: str, what: str, **more: Any
    ) -> ApiResponse:
        credential = self.credentials.for_repository(repository)
        try:
            return self._transport.send(credential, verb, path, what, **more)
        except BadTokenError:
            if credential.login is None:
                raise
        self.credentials.forget()
        renewed = self.credentials.for_repository(repository)
        return self._transport.send(renewed, verb, path, what, **more)

    def _repository_in(self, path: str) -> str | None:
        return repository_in(path.removeprefix(self.url))
