"""Issues and their comments."""

from functools import partial

from tests.standin_github.calls import found
from tests.standin_github.web import Response


def get_issue(call, issue_number):
    return Response(200, call.show.issue(found(call.repo.issues.get(int(issue_number)))))


def list_comments(call, issue_number):
    issue = found(call.repo.issues.get(int(issue_number)))
    return call.listing(issue.comments, partial(call.show.comment, issue))


ROUTES = {
    ("GET", "/issues/{issue_number}"): get_issue,
    ("GET", "/issues/{issue_number}/comments"): list_comments,
}
