"""GitHub's REST API. Answers stay plain JSON: PyGithub's objects fetch again behind one's back."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import github
import requests
from requests.utils import parse_header_links

from triage.errors import InputError, ServiceError
from triage.github.addresses import API_VERSION, api_url, repository_path, token
from triage.github.faults import OutageError, fault
from triage.github.retries import retried
from triage.settings import Settings

Json = dict[str, Any]
Query = Mapping[str, str | int]

# What GitHub asks for, to stay clear of its secondary rate limits.
SECONDS_BETWEEN_WRITES = 1.0


class GitHub:
    """Not thread-safe: make one for each thread. Each `what` completes "cannot ..." in an error."""

    def __init__(self, settings: Settings) -> None:
        self.url = api_url(settings)
        secret = token(settings)
        self.has_token = secret is not None
        self._requester = github.Github(
            base_url=self.url,
            auth=github.Auth.Token(secret) if secret else None,
            api_version=API_VERSION,
            user_agent="triage",
            timeout=30,
            # PyGithub's own policy repeats a POST that may have landed.
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=SECONDS_BETWEEN_WRITES,
        ).requester

    def repository(self, name: str) -> Json:
        return self.get(repository_path(name), f"read the repository {name}")

    def issue(self, repository: str, number: int) -> tuple[Json, list[Json]]:
        """An issue and all its comments, oldest first."""
        what = f"read {repository}#{number}"
        issue = self.get(f"{repository_path(repository)}/issues/{number}", what)
        if "pull_request" in issue:
            raise InputError(f"{repository}#{number} is a pull request; give an issue")
        # A transferred issue has another number, so its own link is followed.
        return issue, list(self.each(issue["comments_url"], what)) if issue["comments"] else []

    def get(self, path: str, what: str, query: Query | None = None) -> Json:
        body: Json = retried(lambda: self._request("GET", path, what, query))[1]
        return body

    def each(
        self, path: str, what: str, query: Query | None = None, *, key: str | None = None
    ) -> Iterator[Json]:
        """A list's items; a page is fetched only when it is reached."""
        following: str | None = path
        query = {"per_page": 100, **(query or {})}
        while following:
            headers, body = retried(partial(self._request, "GET", following, what, query))
            yield from body[key] if key else body
            links = parse_header_links(headers.get("link", ""))
            following = next((link["url"] for link in links if link.get("rel") == "next"), None)
            query = None

    def write(self, verb: str, path: str, what: str, body: Json) -> Json:
        """One attempt only: after an outage the caller must look before it writes again."""
        answer: Json = self._request(verb, path, what, body=body)[1]
        return answer

    def _request(
        self, verb: str, path: str, what: str, query: Query | None = None, body: Json | None = None
    ) -> tuple[dict[str, str], Any]:
        strange = ServiceError(
            f"cannot {what}: {self.url} does not answer as GitHub's API does; check GITHUB_API_URL"
        )
        if not path.startswith(("/", f"{self.url}/")):
            raise strange
        try:
            headers, answer = self._requester.requestJsonAndCheck(
                verb, path.removeprefix(self.url), dict(query or {}), input=body
            )
        except github.GithubException as error:
            said = error.headers or {}
            raise fault(what, error.status, said, error.data, has_token=self.has_token) from None
        except requests.RequestException as error:
            raise OutageError(what, f"no answer from {self.url} ({type(error).__name__})") from None
        except ValueError:
            raise OutageError(what, "GitHub's answer was cut short") from None
        except RuntimeError:
            # PyGithub's word for a redirect to another host or scheme.
            raise strange from None
        if not headers.get("content-type", "").startswith("application/json"):
            raise strange
        return headers, answer
