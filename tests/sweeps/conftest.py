import pytest

from tests.sweeps.trackers import Tracker


@pytest.fixture
def tracker(github, project):
    opened = Tracker(github, project)
    yield opened
    opened.close()
