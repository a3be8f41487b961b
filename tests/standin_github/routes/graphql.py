"""The product's GraphQL operations, each known by its name."""

import re
from dataclasses import replace

from tests.standin_github.basics import iso
from tests.standin_github.calls import found
from tests.standin_github.routes.comments import add_reaction
from tests.standin_github.web import HttpError, Response

_ERRORS = {403: "FORBIDDEN", 404: "NOT_FOUND"}
_REACTIONS = {"THUMBS_UP": "+1", "THUMBS_DOWN": "-1"}


def answer(call):
    if call.caller.kind == "nobody":
        raise HttpError(401, "This endpoint requires you to be authenticated.")
    asked = call.request.json
    name = re.match(r"\s*(?:query|mutation) (\w+)", asked["query"])[1]
    try:
        return Response(200, {"data": _OPERATIONS[name](call, **asked["variables"])})
    except HttpError as error:
        said = error.response
        problem = {"type": _ERRORS[said.status], "message": said.body["message"]}
        return Response(200, {"data": None, "errors": [problem]})


def viewer(call):
    return {"viewer": {"login": call.login}}


def edits(call, ids):
    assert len(ids) <= 100
    return {"nodes": [{"id": i, "lastEditedAt": iso(_comment(call, i).edited)} for i in ids]}


def react(call, id, content):
    comment = _comment(call, id)
    call = replace(call, repo=comment.issue.repository)
    add_reaction(call, comment, _REACTIONS.get(content, content.lower()))
    return {"addReaction": {"reaction": {"content": content}}}


def threads(call, owner, name, number, after):
    repo = found(call.github.repositories.get(f"{owner}/{name}".lower()))
    comments = replace(call, repo=repo).pull(number).inline_comments
    firsts = [c for c in comments if c.parent is None and c.review.state != "PENDING"]
    start = int(after or 0)
    end = start + call.github.largest_page
    page = {
        "pageInfo": {"hasNextPage": end < len(firsts), "endCursor": str(end)},
        "nodes": [_thread(first) for first in firsts[start:end]],
    }
    return {"repository": {"pullRequest": {"reviewThreads": page}}}


def _thread(first):
    return {
        "id": f"T_{first.id}",
        "isResolved": first.resolved,
        "isOutdated": first.outdated,
        "path": first.path,
        "line": first.line,
        "resolvedBy": first.resolved_by and {"login": first.resolved_by},
        # A BigInt, which travels as a string.
        "comments": {"nodes": [{"fullDatabaseId": str(first.id)}]},
    }


def _comment(call, node_id):
    number = int(node_id.partition("_")[2])
    issues = (i for repo in call.github.repositories.values() for i in repo.issues.values())
    return found(next((c for i in issues for c in i.all_comments if c.id == number), None))


_OPERATIONS = {
    "Viewer": viewer,
    "Edits": edits,
    "React": react,
    "Threads": threads,
}

SITE_ROUTES = {("POST", "/graphql"): answer}
