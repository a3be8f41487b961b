import pytest

from triage.base.settings import Settings
from triage.github.client import GitHub


@pytest.fixture
def api(github):
    return GitHub(Settings())


@pytest.fixture
def widgets(github):
    repo = github.add_repository("acme/widgets")
    repo.commit({"a.py": "one\ntwo\nthree\nfour\n"}, "Start")
    return repo


@pytest.fixture
def pull(widgets):
    widgets.commit(edits=[("a.py", "two", "2")], branch="fix")
    return widgets.open_pull("fix", "Fix it", by="triage-bot")
