"""Read the events of an issue or a pull request, and the commits of a branch."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from triage.github.addresses import repository_path
from triage.github.client import GitHub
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
class CommitComparison:
    """How a head commit relates to a base commit."""

    merge_base: str
    # How many commits only the head has.
    ahead_by: int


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


def branch_tip(github: GitHub, repository: str, branch: str) -> str:
    """Return the SHA of a branch's newest commit."""
    path, what = f"{repository_path(repository)}/commits", f"read {branch} of {repository}"
    # The list leaves out the diff, which may be huge.
    return str(next(github.each(path, what, {"sha": branch, "per_page": 1}))["sha"])


def compare(github: GitHub, repository: str, base: str, head: str) -> CommitComparison:
    """Compare branches or SHAs. Raise GoneError if one is unknown, or they share no history."""
    path = f"{repository_path(repository)}/compare/{quote(base)}...{quote(head)}"
    answer = github.get(path, f"compare {base} with {head} in {repository}", {"per_page": 1})
    return CommitComparison(answer["merge_base_commit"]["sha"], answer["ahead_by"])
