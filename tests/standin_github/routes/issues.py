"""Issues, their labels and their events."""

from functools import partial

from tests.standin_github.calls import check_length
from tests.standin_github.web import HttpError, Response


def list_issues(call):
    """List issues and, as GitHub does, pull requests too."""
    query = call.request.query
    labels = set(filter(None, query.get("labels", "").split(",")))
    issues = [
        issue
        for issue in call.since(call.repo.issues.values())
        if query.get("state", "open") in ("all", issue.state)
        and query.get("creator") in (None, issue.author)
        and labels <= set(issue.labels)
    ]
    page, headers = call.page_by_cursor(call.ordered(issues, "desc"))
    return Response(200, [call.show.issue(issue) for issue in page], headers)


def get_issue(call, issue_number):
    return Response(200, call.show.issue(call.issue(issue_number)))


def create_issue(call):
    call.need("issues")
    if not call.repo.has_issues:
        raise HttpError(410, "Issues has been disabled in this repository.")
    wanted = call.request.json
    check_length(wanted)
    labels = wanted.get("labels", ()) if _may_label(call) else ()
    issue = call.repo.open_issue(wanted["title"], wanted.get("body"), by=call.login, labels=labels)
    return Response(201, call.show.issue(issue))


def update_issue(call, issue_number):
    issue, wanted = call.issue(issue_number), call.request.json
    call.need_to_write_on(issue)
    check_length(wanted)
    issue.edit(by=call.login, **{name: wanted[name] for name in wanted.keys() & {"title", "body"}})
    if wanted.get("state") == "closed":
        issue.close(call.login, reason=wanted.get("state_reason") or "completed")
    elif wanted.get("state") == "open":
        issue.reopen(call.login)
    return Response(200, call.show.issue(issue))


def add_labels(call, issue_number):
    issue = _to_label(call, issue_number)
    issue.label(*call.request.json["labels"], by=call.login)
    return _labels(call, issue)


def list_events(call, issue_number):
    return call.listing(call.issue(issue_number).events, partial(call.show.event, call.repo))


def _may_label(call):
    return call.caller.kind == "installation" or "contents" in call.permissions


def _to_label(call, number):
    issue = call.issue(number)
    call.need_to_write_on(issue)
    if not _may_label(call):
        raise HttpError(403, "Must have admin rights to Repository.")
    return issue


def _labels(call, issue):
    return Response(200, [call.show.label(call.repo, name) for name in issue.labels])


ROUTES = {
    ("GET", "/issues"): list_issues,
    ("POST", "/issues"): create_issue,
    ("GET", "/issues/{issue_number}"): get_issue,
    ("PATCH", "/issues/{issue_number}"): update_issue,
    ("POST", "/issues/{issue_number}/labels"): add_labels,
    ("GET", "/issues/{issue_number}/events"): list_events,
}
