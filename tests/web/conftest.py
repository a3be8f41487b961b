import re
from html import unescape

import pytest
from fastapi.testclient import TestClient

from tests.store.test_migrations import DUMPS, restore
from triage.base.settings import Settings
from triage.cli.service_setup import open_service
from triage.web.app import create_app

TOKEN = "the-operators-own-token"


class Visit(TestClient):
    """A browser without JavaScript, which does not follow redirects unless it is told to."""

    token = TOKEN

    def __init__(self, service, host="127.0.0.1", url="http://127.0.0.1:8000"):
        super().__init__(create_app(service, host), url, follow_redirects=False)
        self.bearer = {"Authorization": f"Bearer {TOKEN}"}

    def words(self, path, status=200):
        """What the page says, without its markup."""
        response = self.get(path)
        assert response.status_code == status, response.text
        return " ".join(unescape(re.sub("<[^>]*>", "", response.text)).split())

    def sign_in(self):
        assert self.post("/sign-in", data={"token": TOKEN}).status_code == 303
        return self

    def form(self, path, name):
        """The address and the hidden fields of the form with that id."""
        page = self.get(path).text
        action, inside = re.search(
            f'action="([^"]*)"[^>]* id="{name}"(.*?)</form>', page, re.DOTALL
        ).groups()
        return action, dict(re.findall('type="hidden" name="(.*?)" value="(.*?)"', inside))

    def press(self, command, /, number=1, **typed):
        action, fields = self.form(f"/investigations/{number}", f"form-{command}")
        return self.post(action, data=fields | typed)


@pytest.fixture(autouse=True)
def operator_token(home, monkeypatch):
    monkeypatch.setenv("TRIAGE_OPERATOR_TOKEN", TOKEN)


@pytest.fixture
def visit():
    return Visit


@pytest.fixture
def released(home):
    """The service on what the first release stored: the demo's investigation."""
    restore(home, DUMPS[0])
    with open_service(Settings()) as service:
        yield service
