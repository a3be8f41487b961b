"""The checks that make the stand-in worth testing against can themselves fail."""

from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.real_parts import require
from tests.standin_github import web
from tests.standin_github.payloads import Payloads
from tests.standin_github.schema import published_schema
from tests.standin_github.server import PREFIX, ROUTES, TOP_ROUTES


def test_conforms_to_githubs_published_schema(github):
    schema = published_schema()
    require(schema, "GitHub's schema is missing; run .ci/fetch-github-schema")
    assert [route for route in ROUTES if not schema.describes(route[0], PREFIX + route[1])] == []
    assert [route for route in TOP_ROUTES if not schema.describes(*route)] == []

    def breaches(method, template, status, answer=b"", query=None, body=b""):
        request = web.Request(method, "", query or {}, None, body)
        return " ".join(schema.breaches(PREFIX + template, request, web.Response(status, answer)))

    repository = Payloads(github.url).repository(github.add_repository("acme/widgets"))
    assert breaches("GET", "", 200, repository) == ""
    assert "$.fork" in breaches("GET", "", 200, repository | {"fork": None})
    assert "does not answer 418" in breaches("GET", "", 418)
    assert "state=every" in breaches("GET", "/pulls", 200, [], {"state": "every"})
    assert "is_draft" in breaches(
        "POST", "/pulls", 403, body=b'{"head": "a", "base": "b", "is_draft": 1}'
    )


def test_an_unknown_route_or_a_credential_for_the_blob_store_fails_the_test(github):
    with pytest.raises(HTTPError):
        urlopen(f"{github.url}/repos/acme/widgets/stargazers")
    with pytest.raises(HTTPError):
        urlopen(Request(github.blobs.put("/log", b"text"), headers={"Authorization": "Bearer x"}))
    assert github.problems.pop() == "unknown route: GET /repos/acme/widgets/stargazers"
    assert "a credential was sent" in github.blobs.problems.pop()
