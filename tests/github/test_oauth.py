"""Signing in through GitHub."""

from urllib.parse import parse_qsl, urlsplit

import pytest
import requests

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.github import oauth
from triage.github.addresses import site_url

BACK = "http://127.0.0.1/signed-in"


def test_a_visitor_signs_in_once_with_each_code(github, monkeypatch):
    with pytest.raises(InputError, match="GITHUB_CLIENT_ID"):
        oauth.authorize_url(Settings(), BACK, "nonce")
    for name, value in github.accounts.oauth_variables.items():
        monkeypatch.setenv(name, value)
    page = requests.get(oauth.authorize_url(Settings(), BACK, "a&b"), allow_redirects=False)
    returned = dict(parse_qsl(urlsplit(page.headers["Location"]).query))
    assert returned["state"] == "a&b"
    assert oauth.signed_in_user(Settings(), returned["code"], BACK).login == "maintainer"
    with pytest.raises(InputError, match="used or expired"):
        oauth.signed_in_user(Settings(), returned["code"], BACK)
    monkeypatch.setenv("GITHUB_CLIENT_SECRET", "wrong")
    with pytest.raises(InputError, match="check GITHUB_CLIENT_ID"):
        oauth.signed_in_user(Settings(), github.accounts.code_for("guest"), BACK)


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com/", "https://acme.ghe.com"),
        ("https://api.example.com/api/v3", "https://api.example.com"),
    ],
)
def test_the_site_follows_from_the_api(api, site):
    assert site_url(Settings(github_api_url=api)) == site
