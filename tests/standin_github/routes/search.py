"""The search for issues, with only the qualifiers that the product uses."""

import re
import shlex
from datetime import datetime

from tests.standin_github.calls import invalid
from tests.standin_github.pulls import Pull
from tests.standin_github.web import HttpError, Response

_QUALIFIERS = {
    "is:issue": lambda issue: not isinstance(issue, Pull),
    "is:pull-request": lambda issue: isinstance(issue, Pull),
    "is:open": lambda issue: issue.state == "open",
    "is:closed": lambda issue: issue.state == "closed",
    "in:title": lambda issue: True,
}


def search_issues(call):
    github, query = call.github, call.request.query
    terms = shlex.split(query["q"])
    if not {"is:issue", "is:pull-request"} & set(terms):
        raise HttpError(422, "Query must include 'is:issue' or 'is:pull-request'")
    (name,) = (term.removeprefix("repo:") for term in terms if term.startswith("repo:"))
    repo = github.repositories.get(name.lower())
    if repo is None or not github.accounts.sees(call.caller, repo):
        raise invalid(message="The listed users and repositories cannot be searched")
    tests = [_test(term) for term in terms if not term.startswith("repo:")]
    matches = [i for i in repo.issues.values() if i.indexed and all(test(i) for test in tests)]
    matches.sort(key=lambda issue: issue.created, reverse=query.get("order") != "asc")
    page, headers = call.page(matches[:1000])
    if not page and len(matches) > 1000:
        raise HttpError(422, "Only the first 1000 search results are available")
    timed_out = github.faults.search_timeouts > 0
    github.faults.search_timeouts -= timed_out
    body = {
        "total_count": len(matches),
        "incomplete_results": timed_out,
        "search_type": "lexical",
        "items": [call.show.issue(issue) | {"score": 1.0} for issue in page[timed_out:]],
    }
    return Response(200, body, headers)


def _test(term):
    if term in _QUALIFIERS:
        return _QUALIFIERS[term]
    if term.startswith("created:>="):
        start = datetime.fromisoformat(term.removeprefix("created:>="))
        return lambda issue: issue.created >= start
    if term.startswith("-label:"):
        label = term.removeprefix("-label:").lower()
        return lambda issue: label not in map(str.lower, issue.labels)
    assert ":" not in term, f"the stand-in cannot search by {term}"
    words = re.compile(rf"\b{re.escape(term)}\b", re.IGNORECASE)
    return lambda issue: words.search(issue.title)


TOP_ROUTES = {("GET", "/search/issues"): search_issues}
