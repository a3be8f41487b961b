"""One SQLite engine for many tests, emptied for each.

Creating the tables and compiling each statement anew would be much of a short test's time.
"""

import pytest

from triage.store import setup as database
from triage.store.schema import METADATA


@pytest.fixture(scope="session")
def shared_engine(tmp_path_factory):
    home = tmp_path_factory.mktemp("database")
    with database.open_database(home):
        return database.engine_for(home)


@pytest.fixture
def warm_database(shared_engine, monkeypatch):
    """Only for tests that start no process of triage's, which would look in its home instead."""
    with shared_engine.begin() as connection:
        for table in reversed(METADATA.sorted_tables):
            connection.execute(table.delete())
    real = database.engine_for
    monkeypatch.setattr(
        database, "engine_for", lambda home, url=None: real(home, url) if url else shared_engine
    )
