import pytest

from tests.service.sweeps.trackers import Tracker
from tests.warm_database import shared_engine, warm_database  # noqa: F401


@pytest.fixture
def tracker(github, project, warm_database):  # noqa: F811
    opened = Tracker(github, project)
    yield opened
    opened.close()
