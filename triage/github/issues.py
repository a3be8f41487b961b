"""Find, open and change issues. They stay GitHub's JSON, which triage.ingest.issues parses."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Literal

from triage.github.addresses import repository_path, timestamp
from triage.github.client import GitHub, Json
from triage.github.conversation import check_body
from triage.github.errors import UnavailableError
from triage.github.retries import with_retries

# GitHub returns no more for one query, however many match.
MOST_RESULTS = 1000
# Search's own limit is by the minute, so a long one could never end without waiting for it.
_SEARCH_WAIT_SECONDS = 65
_SEARCH_ATTEMPTS = 2
# An issue that an interrupted attempt opened is among our latest.
_MOST_OWN_ISSUES = 300


@dataclass(frozen=True)
class IssueSearchResult:
    """The issues that a search found, and whether it found all of them."""

    # Oldest first.
    issues: tuple[Json, ...]
    # False if GitHub timed out or gave fewer than it counted. Even a complete search lags behind
    # writes, so an issue's absence never shows that it was closed.
    complete: bool


def find_by_title(
    github: GitHub, repository: str, words: str, *, without_label: str | None = None
) -> IssueSearchResult:
    """Search for open issues with these words in the title, in any case; a request for each 100."""
    repository_path(repository)
    phrase = " ".join(words.replace('"', " ").split())
    terms = f'is:issue repo:{repository} in:title "{phrase}" is:open'
    terms += f' -label:"{without_label}"' if without_label else ""
    found: dict[int, Json] = {}
    complete, window = True, ""
    while True:
        for _ in range(_SEARCH_ATTEMPTS):
            items, total, whole = _search(github, repository, terms + window)
            found |= {item["number"]: item for item in items}
            if whole:
                break
        complete &= whole
        if total <= MOST_RESULTS or not items:
            break
        # The next query starts where this one was cut off.
        window, previous = f" created:>={items[-1]['created_at']}", window
        if window == previous:
            complete = False
            break
    return IssueSearchResult(tuple(found[number] for number in sorted(found)), complete)


def updated_since(
    github: GitHub, repository: str, since: datetime, *, pulls: bool = False
) -> list[Json]:
    """List open and closed issues, least recently updated first, without a search's lag."""
    # Newest first, so that an update between two pages repeats an issue rather than hides one.
    query = {"state": "all", "sort": "updated", "direction": "desc", "since": timestamp(since)}
    path, what = f"{repository_path(repository)}/issues", f"list the issues of {repository}"
    listed = {item["number"]: item for item in github.each(path, what, query)}
    return [item for item in reversed(listed.values()) if pulls or "pull_request" not in item]


def open_with_label(github: GitHub, repository: str, label: str) -> list[Json]:
    path, what = f"{repository_path(repository)}/issues", f"list the issues of {repository}"
    listed = github.each(path, what, {"labels": label, "direction": "asc"})
    return [item for item in listed if "pull_request" not in item]


def read_issue(github: GitHub, repository: str, number: int) -> Json:
    """Return an issue without its comments; `GitHub.issue` includes them."""
    return github.get(_path(repository, number), f"read {repository}#{number}")


def comments_of(github: GitHub, repository: str, number: int) -> list[Json]:
    what = f"read the comments of {repository}#{number}"
    return list(github.each(f"{_path(repository, number)}/comments", what))


def open_issue(github: GitHub, repository: str, title: str, body: str, *, marker: str) -> Json:
    """Open an issue, or return our earlier one with `marker` in its body. Safe to repeat."""
    check_body(body, marker)
    path, what = f"{repository_path(repository)}/issues", f"open an issue in {repository}"

    def attempt() -> Json:
        ours = github.each(path, what, {"state": "all", "creator": github.login(repository)})
        for item in islice(ours, _MOST_OWN_ISSUES):
            if marker in (item["body"] or "") and "pull_request" not in item:
                return item
        return github.write("POST", path, what, {"title": title, "body": body})

    return with_retries(attempt)


def edit_issue(
    github: GitHub,
    repository: str,
    number: int,
    *,
    title: str | None = None,
    body: str | None = None,
    state: Literal["open", "closed"] | None = None,
) -> Json:
    check_body(body or "")
    wanted = {"title": title, "body": body, "state": state}
    changes = {name: value for name, value in wanted.items() if value is not None}
    what = f"update {repository}#{number}"
    return github.write_idempotent("PATCH", _path(repository, number), what, changes)


def close_issue(github: GitHub, repository: str, number: int, *, completed: bool = True) -> Json:
    changes = {"state": "closed", "state_reason": "completed" if completed else "not_planned"}
    what = f"close {repository}#{number}"
    return github.write_idempotent("PATCH", _path(repository, number), what, changes)


def add_labels(github: GitHub, repository: str, number: int, labels: Sequence[str]) -> bool:
    """Label an issue or a pull request. Return False if we may not, and must ask someone."""
    path, what = f"{_path(repository, number)}/labels", f"label {repository}#{number}"
    try:
        github.write_idempotent("POST", path, what, {"labels": list(labels)})
    except UnavailableError:
        return False
    return True


def _search(github: GitHub, repository: str, terms: str) -> tuple[list[Json], int, bool]:
    """Return the oldest matches, the total count, and whether the results are complete."""
    items: list[Json] = []
    total, timed_out = 0, False
    for page in github.pages(
        "/search/issues",
        f"search the issues of {repository}",
        {"q": terms, "sort": "created", "order": "asc"},
        repository=repository,
        longest_wait=_SEARCH_WAIT_SECONDS,
    ):
        items += page["items"]
        total = max(total, page["total_count"])
        timed_out |= page["incomplete_results"]
        if len(items) >= MOST_RESULTS:
            break
    distinct = len({item["number"] for item in items})
    return items, total, not timed_out and distinct >= min(total, MOST_RESULTS)


def _path(repository: str, number: int) -> str:
    return f"{repository_path(repository)}/issues/{number}"
