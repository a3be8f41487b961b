"""Choosing between the App and the token."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.standin_github.web import Response
from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.github import rate_limits
from triage.github.actions import log_path
from triage.github.client import GitHub
from triage.github.clones import updated_clone
from triage.github.conversation import post
from triage.github.downloads import Downloads
from triage.github.errors import UnavailableError
from triage.github.pull_requests import open_pull

NAME = "acme/widgets"


@pytest.fixture
def app(github, monkeypatch):
    for name, value in github.app.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("triage.github.credentials._cache", {})
    return github.app


def minted(github):
    return sum(request.endswith("/access_tokens") for request in github.requests)


def test_the_app_acts_where_it_is_installed_and_the_token_elsewhere(github, app, monkeypatch):
    repos = [github.add_repository(name) for name in (NAME, "acme/other", "reviewer/widgets")]
    app.install(repos[0])
    app.install(repos[2])

    def comment(repo):
        api = GitHub(Settings())
        posted = post(api, repo.name, repo.open_issue("One").number, "Text")
        return posted.author.login, api.login(repo.name)

    with ThreadPoolExecutor(3) as pool:
        logins = list(pool.map(comment, repos * 2))
    assert logins == [(login, login) for login in ("triage[bot]", "triage-bot", "triage[bot]") * 2]
    assert minted(github) == 2
    assert {"app:acme", "app:reviewer", "token"} <= {
        quota.credential for quota in rate_limits.quotas()
    }

    monkeypatch.delenv("GITHUB_TOKEN")
    assert GitHub(Settings()).repository("acme/other")["name"] == "other"
    with pytest.raises(UnavailableError, match="not accessible by integration"):
        comment(repos[1])


def test_one_renewed_token_serves_the_api_downloads_and_git(github, app, widgets, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    widgets.private = True
    app.install(widgets)
    clone = updated_clone(NAME, Settings())
    log = log_path(NAME, widgets.add_job("The log").id)
    assert Downloads(Settings()).fetch(log, "read it", b"".join) == b"The log"
    assert minted(github) == 1

    github.accounts.revoke_installation_tokens()
    app.token_seconds = 600
    api = GitHub(Settings())
    assert api.repository(NAME)["private"]
    # That one was too near its end to be kept, so the old clone must get yet another.
    github.accounts.revoke_installation_tokens()
    app.token_seconds = 3600
    assert widgets.tip() in clone.git("ls-remote", "origin")
    assert minted(github) == 3


def test_an_app_upstream_opens_from_a_fork_that_it_cannot_write(github, app, widgets):
    app.install(widgets)
    github.fork(widgets, "reviewer").commit({"b.py": "new\n"}, branch="fix")
    ends = {"head_repository": "reviewer/widgets", "branch": "fix", "base": "main"}
    opened = open_pull(GitHub(Settings()), NAME, title="Fix", body="", **ends)
    assert (opened.author.login, len(github.writes)) == ("triage[bot]", 1)


def test_a_key_may_be_a_file_or_one_line(github, app, monkeypatch, tmp_path):
    app.install(github.add_repository(NAME))
    key = app.variables["GITHUB_APP_PRIVATE_KEY"]
    monkeypatch.setenv("GITHUB_APP_PRIVATE_KEY", key.replace("\n", "\\n"))
    assert GitHub(Settings()).login(NAME) == "triage[bot]"
    GitHub(Settings()).credentials.forget()
    (tmp_path / "key.pem").write_text(key, "utf-8-sig", newline="\r\n")
    monkeypatch.delenv("GITHUB_APP_PRIVATE_KEY")
    monkeypatch.setenv("GITHUB_APP_PRIVATE_KEY_FILE", str(tmp_path / "key.pem"))
    assert GitHub(Settings()).login(NAME) == "triage[bot]"


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"GITHUB_APP_ID": ""}, "set GITHUB_APP_ID too"),
        ({"TRIAGE_GITHUB_WRITE_SECONDS": "1s"}, "not a number of seconds"),
        ({"GITHUB_APP_ID": "7"}, "rejected the App's key"),
        ({"GITHUB_APP_PRIVATE_KEY": "hunter2"}, "not an RSA key"),
        ({"GITHUB_APP_PRIVATE_KEY": "", "GITHUB_APP_PRIVATE_KEY_FILE": "no.pem"}, "cannot read"),
    ],
)
def test_a_bad_variable_is_named(app, monkeypatch, variables, said):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=said) as raised:
        GitHub(Settings()).repository(NAME)
    assert "hunter2" not in str(raised.value)


def test_the_apps_token_goes_to_no_other_host(github, app, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    app.install(github.add_repository(NAME))
    url = github.blobs.put("/hud", Response(200, b"[]"))
    assert Downloads(Settings()).fetch(url, "ask it", b"".join, send_token=True) == b"[]"


def test_a_token_without_a_user_learns_its_login_from_graphql(github, api, monkeypatch):
    monkeypatch.setattr("triage.github.client._logins", {})
    github.faults.fail("GET", "^/user$", 403, message="Resource not accessible by integration")
    assert api.login(NAME) == api.login(NAME) == "triage-bot"
    assert github.requests == ["GET /user", "POST /graphql"]


def test_writes_are_spaced_across_clients(github, monkeypatch):
    github.add_repository(NAME).open_issue("One")
    monkeypatch.setenv("TRIAGE_GITHUB_WRITE_SECONDS", "3600")
    monkeypatch.setattr(rate_limits, "_last_writes", {})
    pauses = []
    monkeypatch.setattr(rate_limits.time, "sleep", pauses.append)
    for _ in range(3):
        post(GitHub(Settings()), NAME, 1, "Text")
    assert [round(seconds / 3600) for seconds in pauses if seconds > 1] == [1, 1]
