"""Conversation comments, inline comments, reviews and reactions."""

from functools import partial

from tests.standin_github.calls import check_length, found, with_id
from tests.standin_github.web import Response


def list_comments(call, issue_number):
    return call.listing(call.since(call.issue(issue_number).comments), call.show.comment)


def list_inline(call, pull_number):
    comments = _visible(call, call.pull(pull_number).inline_comments)
    return call.listing(call.since(comments), call.show.comment)


def list_reviews(call, pull_number):
    reviews = call.pull(pull_number).reviews
    visible = [r for r in reviews if r.state != "PENDING" or r.author == call.login]
    return call.listing(visible, call.show.review)


def list_all(among, call):
    return call.listing(call.ordered(call.since(among(call)), "asc"), call.show.comment)


def create_comment(call, issue_number):
    issue = call.issue(issue_number)
    return Response(201, call.show.comment(issue.comment(_text(call, issue), call.login)))


def create_reply(call, pull_number, comment_id):
    pull = call.pull(pull_number)
    to = with_id(_visible(call, pull.inline_comments), comment_id)
    # A reply to a reply is not supported.
    found(None if to.parent else to)
    return Response(201, call.show.comment(to.reply(_text(call, pull), call.login)))


def update(among, call, comment_id):
    comment = with_id(among(call), comment_id)
    comment.edit(_text(call, comment.issue), call.login)
    return Response(200, call.show.comment(comment))


def delete(among, call, comment_id):
    comment = with_id(among(call), comment_id)
    call.need_to_write_on(comment.issue)
    comment.delete(call.login)
    return Response(204)


def react(among, call, comment_id):
    comment, content = with_id(among(call), comment_id), call.request.json["content"]
    is_new = add_reaction(call, comment, content)
    return Response(201 if is_new else 200, call.show.reaction(comment, call.login, content))


def add_reaction(call, comment, content):
    call.need_to_write_on(comment.issue)
    is_new = (call.login, content) not in comment.reacted
    comment.reacted += [(call.login, content)] * is_new
    return is_new


def _text(call, issue):
    call.need_to_write_on(issue)
    check_length(call.request.json)
    return call.request.json["body"]


def _visible(call, inline):
    return [c for c in inline if c.review.state != "PENDING" or c.author == call.login]


def _conversation(call):
    return [comment for issue in call.repo.issues.values() for comment in issue.comments]


def _inline(call):
    return _visible(call, [c for pull in call.repo.pulls for c in pull.inline_comments])


ROUTES = {
    ("GET", "/issues/{issue_number}/comments"): list_comments,
    ("POST", "/issues/{issue_number}/comments"): create_comment,
    ("GET", "/pulls/{pull_number}/comments"): list_inline,
    ("POST", "/pulls/{pull_number}/comments/{comment_id}/replies"): create_reply,
    ("GET", "/pulls/{pull_number}/reviews"): list_reviews,
} | {
    (method, f"/{family}/comments{rest}"): partial(route, among)
    for family, among in (("issues", _conversation), ("pulls", _inline))
    for method, rest, route in (
        ("GET", "", list_all),
        ("PATCH", "/{comment_id}", update),
        ("DELETE", "/{comment_id}", delete),
        ("POST", "/{comment_id}/reactions", react),
    )
}
