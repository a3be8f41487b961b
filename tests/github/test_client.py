"""Paging, tokens, rate limits and outages in the API client."""

import pytest

from tests.standin_github.web import Response, Server
from triage.base.errors import InputError, ServiceError
from triage.base.settings import Settings
from triage.github.client import GitHub


@pytest.fixture
def issue(github):
    return github.add_repository("acme/widgets").open_issue(
        "DISABLED test_a", "Body", labels=["skipped"]
    )


def read(number=1, repository="acme/widgets"):
    return GitHub(Settings()).issue(repository, number)


def test_reads_an_issue_with_every_page_of_its_comments(github, issue, monkeypatch):
    github.largest_page = 2
    for number in range(5):
        issue.comment(f"Comment {number}")
    monkeypatch.setenv("GITHUB_TOKEN", f"{github.token}\r\n")
    monkeypatch.setenv("GITHUB_API_URL", f"{github.url}/")
    body, comments = read()
    assert (body["title"], body["labels"][0]["name"]) == ("DISABLED test_a", "skipped")
    assert [comment["body"] for comment in comments] == [f"Comment {n}" for n in range(5)]


def test_a_public_issue_needs_no_token_and_a_private_one_says_so(issue, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    assert read()[0]["number"] == 1
    issue.repository.private = True
    with pytest.raises(InputError, match=r"not found; .* set GITHUB_TOKEN if it is private"):
        read()


@pytest.mark.parametrize(
    ("token", "said"),
    [("ghp_secret", "revoked or expired"), ("ghp_secret\nmore", "stray characters")],
)
def test_a_bad_token_is_named_but_not_shown(issue, monkeypatch, token, said):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(InputError, match=said) as raised:
        read()
    assert "secret" not in str(raised.value)


def test_says_what_is_not_an_issue(issue, project):
    project.commit()
    issue.repository.push(project)
    issue.repository.open_pull("main", "A change")
    with pytest.raises(InputError, match="#2 is a pull request"):
        read(2)
    with pytest.raises(InputError, match="cannot read acme/widgets#3: not found"):
        read(3)
    with pytest.raises(InputError, match="OWNER/REPO"):
        read(1, "acme/..")


def test_a_rate_limit_gives_its_end_and_is_not_hammered(github, issue):
    github.faults.exhaust_rate_limit(reset=4_102_444_800)
    with pytest.raises(ServiceError, match=r"rate limit holds until 2100-01-01 00:00:00 UTC"):
        read()
    assert len(github.exchanges) == 1


@pytest.mark.parametrize(
    ("status", "message", "error"),
    [
        (403, "You have exceeded a secondary rate limit", ServiceError),
        (429, "Slow down", ServiceError),
        (403, "Resource not accessible", InputError),
    ],
)
def test_tells_a_secondary_limit_from_a_refusal(github, issue, status, message, error):
    github.faults.fail("GET", "/issues/", status, message=message)
    with pytest.raises(error):
        read()


def test_gets_past_a_short_limit_and_a_short_outage_but_reports_a_long_one(github, issue):
    github.faults.fail("GET", "/issues/", 429, headers={"Retry-After": 0})
    github.faults.fail("GET", "/issues/", 502, times=2)
    assert read()[0]["number"] == 1
    github.faults.fail("GET", "/issues/", 503, times=4)
    with pytest.raises(ServiceError, match=r"GitHub answered 503; .* try again later"):
        read()


def test_an_address_that_is_not_githubs_api_is_named(github, monkeypatch):
    site = Server(lambda request: Response(200, b"<p>Welcome", {"Content-Type": "text/html"}))
    monkeypatch.setenv("GITHUB_API_URL", site.url)
    with pytest.raises(ServiceError, match="check GITHUB_API_URL"):
        read()
    site.stop()
    with pytest.raises(ServiceError, match="no answer from"):
        read()
    monkeypatch.setenv("GITHUB_API_URL", site.host)
    with pytest.raises(InputError, match="GITHUB_API_URL is not"):
        read()
