"""Read the events of an issue or a pull request, and the commits of a branch."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from urllib.parse import quote

from triage.github.addresses import repository_path
from triage.github.client import GitHub, Json
from triage.github.errors import GoneError
from triage.github.users import User, user_from


@dataclass(frozen=True)
class IssueEvent:
    """One event in the timeline of an issue or a pull request."""

    id: int
    # Such as "closed", "reopened", "merged", "labeled" or "head_ref_force_pushed".
    kind: str
    actor: User
    created: datetime
    # The commit that closed, merged or mentioned it.
    commit: str | None
    label: str | None


@dataclass(frozen=True)
class Commit:
    """A commit as GitHub's API describes it."""

    sha: str
    message: str
    parents: tuple[str, ...]
    url: str
    # As git has them. Whoever makes a commit can write anything there.
    author_name: str
    committer_email: str
    committed: datetime


@dataclass(frozen=True)
class CommitComparison:
    """How a head commit relates to a base commit."""

    # Of the head, seen from the base. After an ordinary push the new tip is "ahead" of the old.
    status: Literal["identical", "ahead", "behind", "diverged"]
    merge_base: str
    ahead_by: int
    behind_by: int
    # The head's own, oldest first; only the first 100.
    commits: tuple[Commit, ...]


def events_of(github: GitHub, repository: str, number: int) -> list[IssueEvent]:
    """Return the events of an issue or a pull request, oldest first."""
    path = f"{repository_path(repository)}/issues/{number}/events"
    return [
        IssueEvent(
            id=item["id"],
            kind=item["event"],
            actor=user_from(item["actor"]),
            created=datetime.fromisoformat(item["created_at"]),
            commit=item["commit_id"],
            label=(item.get("label") or {}).get("name"),
        )
        for item in github.each(path, f"read the history of {repository}#{number}")
    ]


def last_actor(github: GitHub, repository: str, number: int, kind: str) -> str | None:
    """Return the login behind the latest event of a kind, such as "closed"."""
    try:
        events = events_of(github, repository, number)
    except GoneError:
        return None
    return next((event.actor.login for event in reversed(events) if event.kind == kind), None)


def read_commit(github: GitHub, repository: str, ref: str) -> Commit:
    """Return the commit that a SHA or a branch names."""
    path, what = f"{repository_path(repository)}/commits", f"read {ref} of {repository}"
    # The list leaves out the diff, which may be huge.
    return _commit(next(github.each(path, what, {"sha": ref, "per_page": 1})))


def compare(github: GitHub, repository: str, base: str, head: str) -> CommitComparison:
    """Compare branches or SHAs. Raise GoneError if one is unknown, or they share no history."""
    path = f"{repository_path(repository)}/compare/{quote(base)}...{quote(head)}"
    answer = github.get(path, f"compare {base} with {head} in {repository}", {"per_page": 100})
    return CommitComparison(
        status=answer["status"],
        merge_base=answer["merge_base_commit"]["sha"],
        ahead_by=answer["ahead_by"],
        behind_by=answer["behind_by"],
        commits=tuple(map(_commit, answer["commits"])),
    )


def _commit(item: Json) -> Commit:
    about = item["commit"]
    return Commit(
        sha=item["sha"],
        message=about["message"],
        parents=tuple(parent["sha"] for parent in item["parents"]),
        url=item["html_url"],
        author_name=about["author"]["name"],
        committer_email=about["committer"]["email"],
        committed=datetime.fromisoformat(about["committer"]["date"]),
    )
