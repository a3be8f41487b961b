"""Read review threads, whose resolved state only GraphQL has."""

from dataclasses import dataclass

from triage.github.client import GitHub, Json

_THREADS = """
query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          isResolved
          resolvedBy { login }
          comments(first: 1) { nodes { fullDatabaseId } }
        }
      }
    }
  }
}
"""


@dataclass(frozen=True)
class ReviewThread:
    """A thread of inline comments, and whether it is resolved."""

    # The id of its first comment, which the others have as `in_reply_to`.
    first_comment: int
    resolved: bool
    resolved_by: str | None


def review_threads(github: GitHub, repository: str, number: int) -> list[ReviewThread]:
    owner, _, name = repository.partition("/")
    what = f"read the review threads of {repository}#{number}"
    threads: list[ReviewThread] = []
    after = None
    while True:
        answer = github.graphql(
            repository, _THREADS, what, owner=owner, name=name, number=number, after=after
        )
        page = answer["repository"]["pullRequest"]["reviewThreads"]
        threads += [_thread(node) for node in page["nodes"] if node["comments"]["nodes"]]
        if not page["pageInfo"]["hasNextPage"]:
            return threads
        after = page["pageInfo"]["endCursor"]


def _thread(node: Json) -> ReviewThread:
    return ReviewThread(
        first_comment=int(node["comments"]["nodes"][0]["fullDatabaseId"]),
        resolved=node["isResolved"],
        resolved_by=(node["resolvedBy"] or {}).get("login"),
    )
