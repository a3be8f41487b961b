"""Read and write the comments of issues and pull requests."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

from triage.base.errors import InputError
from triage.github.addresses import repository_path, timestamp
from triage.github.client import PAGE_SIZE, GitHub
from triage.github.comments import Comment, conversation_comment, inline_comment, review_comment
from triage.github.errors import GoneError, OutageError, UnavailableError
from triage.github.retries import with_retries

LONGEST_BODY = 65_536

_EDITS = """
query Edits($ids: [ID!]!) { nodes(ids: $ids) { id ... on Comment { lastEditedAt } } }
"""
_REACT = """
mutation React($id: ID!, $content: ReactionContent!) {
  addReaction(input: {subjectId: $id, content: $content}) { reaction { content } }
}
"""
# REST's names, where GraphQL's is not the same in upper case.
_REACTIONS = {"+1": "THUMBS_UP", "-1": "THUMBS_DOWN"}


def comments_on_issue(github: GitHub, repository: str, number: int) -> list[Comment]:
    """Return the conversation of an issue or a pull request, oldest first."""
    path = f"{repository_path(repository)}/issues/{number}/comments"
    found = github.each(path, f"read the comments of {repository}#{number}")
    return [conversation_comment(repository, item) for item in found]


def comments_on_pull(github: GitHub, repository: str, number: int) -> list[Comment]:
    """Return a pull request's comments of all three kinds, oldest first."""
    reviews, inline = _reviews(github, repository, number), _inline(github, repository, number)
    return _with_edit_flags(
        github, [*comments_on_issue(github, repository, number), *inline, *reviews]
    )


def reviews_containing(github: GitHub, repository: str, number: int, words: str) -> list[Comment]:
    """Return the reviews whose body has these words, in any case. One request if none."""
    reviews = _reviews(github, repository, number)
    return _with_edit_flags(
        github, [each for each in reviews if words.lower() in each.body.lower()]
    )


def comments_since(github: GitHub, repository: str, since: datetime) -> list[Comment]:
    """Return conversation and inline comments made or edited since then, oldest first.

    GitHub has no such list of reviews. An unchanged response is free only while `since` stays the
    same.
    """
    path, what = repository_path(repository), f"read the latest comments of {repository}"
    query = {"since": timestamp(since), "sort": "created", "direction": "asc"}
    found = [
        parse(repository, item)
        for kind, parse in (("issues", conversation_comment), ("pulls", inline_comment))
        for item in github.each(f"{path}/{kind}/comments", what, query)
    ]
    return _with_edit_flags(github, found)


def post(
    github: GitHub, repository: str, number: int, body: str, *, marker: str | None = None
) -> Comment:
    """Comment on an issue or a pull request.

    Give a `marker`, a piece of `body` that no other comment of ours there holds, and this is safe
    to repeat: our comment with it is returned if there is one. Without it there is one attempt.
    """
    path = f"{repository_path(repository)}/issues/{number}/comments"

    def write() -> Comment:
        what = f"comment on {repository}#{number}"
        return conversation_comment(repository, github.write("POST", path, what, {"body": body}))

    return _once(github, body, marker, lambda: comments_on_issue(github, repository, number), write)


def reply(github: GitHub, to: Comment, body: str, *, marker: str | None = None) -> Comment:
    """Reply in an inline comment's thread, or else in the conversation. See `post` for `marker`."""
    if to.kind != "inline":
        return post(github, to.repository, to.number, body, marker=marker)
    # Only a thread's first comment takes replies.
    first = to.in_reply_to or to.id
    path = f"{repository_path(to.repository)}/pulls/{to.number}/comments/{first}/replies"

    def write() -> Comment:
        answer = github.write("POST", path, f"reply to {to.url}", {"body": body})
        return inline_comment(to.repository, answer)

    return _once(github, body, marker, lambda: _inline(github, to.repository, to.number), write)


def edit(github: GitHub, comment: Comment, body: str) -> Comment:
    """Replace the text of a conversation or inline comment. GoneError if it was deleted."""
    check_body(body)
    if body.replace("\r\n", "\n").strip() == comment.body.strip():
        return comment
    answer = github.write_idempotent("PATCH", _path(comment), f"edit {comment.url}", {"body": body})
    parse = inline_comment if comment.kind == "inline" else conversation_comment
    return parse(comment.repository, answer)


def react(github: GitHub, comment: Comment, content: str = "eyes") -> None:
    """Add a reaction: +1, -1, laugh, confused, heart, hooray, rocket or eyes. Safe to repeat."""
    what = f"react to {comment.url}"
    if comment.kind == "review":
        name = _REACTIONS.get(content, content.upper())
        github.graphql(comment.repository, _REACT, what, id=comment.node_id, content=name)
    else:
        github.write_idempotent("POST", f"{_path(comment)}/reactions", what, {"content": content})


def own_comment(github: GitHub, comments: Iterable[Comment], marker: str) -> Comment | None:
    """Return our first comment with `marker`. Anyone can copy one, so the author counts too."""
    for comment in comments:
        if marker in comment.body and is_ours(github, comment):
            return comment
    return None


def is_ours(github: GitHub, comment: Comment) -> bool:
    return comment.author.login.lower() == github.login(comment.repository).lower()


def check_body(body: str, marker: str | None = None) -> None:
    """Refuse a body that is too long for GitHub, or that lacks its marker."""
    if len(body) > LONGEST_BODY:
        raise InputError(f"GitHub takes up to {LONGEST_BODY:,} characters; shorten the text")
    if marker is not None and (not marker or marker not in body):
        raise ValueError("the body must hold the marker")


def _once(
    github: GitHub,
    body: str,
    marker: str | None,
    read: Callable[[], list[Comment]],
    write: Callable[[], Comment],
) -> Comment:
    check_body(body, marker)
    if marker is None:
        return write()
    return with_retries(lambda: own_comment(github, read(), marker) or write())


def _reviews(github: GitHub, repository: str, number: int) -> list[Comment]:
    path = f"{repository_path(repository)}/pulls/{number}/reviews"
    listed = github.each(path, f"read the reviews of {repository}#{number}")
    return list(filter(None, (review_comment(repository, item) for item in listed)))


def _inline(github: GitHub, repository: str, number: int) -> list[Comment]:
    path = f"{repository_path(repository)}/pulls/{number}/comments"
    found = github.each(path, f"read the inline comments of {repository}#{number}")
    return [inline_comment(repository, item) for item in found]


def _path(comment: Comment) -> str:
    family = {"conversation": "issues", "inline": "pulls"}[comment.kind]
    return f"{repository_path(comment.repository)}/{family}/comments/{comment.id}"


def _with_edit_flags(github: GitHub, comments: list[Comment]) -> list[Comment]:
    """Sort and deduplicate comments, and correct `edited` where REST's times mislead.

    A review has no time of update, and an inline comment's moves when its review is submitted.
    """
    by_node = {comment.node_id: comment for comment in comments}
    doubtful = [
        comment
        for comment in by_node.values()
        if (comment.kind == "inline" and comment.edited)
        or (comment.kind == "review" and comment.body)
    ]
    for start in range(0, len(doubtful), PAGE_SIZE):
        ids = [comment.node_id for comment in doubtful[start : start + PAGE_SIZE]]
        try:
            answer = github.graphql(doubtful[0].repository, _EDITS, "look for edits", ids=ids)
        except GoneError:
            raise OutageError("look for edits", "a comment was deleted meanwhile") from None
        except UnavailableError:
            # GraphQL needs a token. Without one, REST's times decide.
            continue
        for node in answer["nodes"]:
            by_node[node["id"]] = replace(by_node[node["id"]], edited=bool(node["lastEditedAt"]))
    return sorted(by_node.values(), key=lambda comment: (comment.created, comment.id))
