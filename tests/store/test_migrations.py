"""What any release stored still opens whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.commands import triage, triage_json
from triage.store.database import open_database
from triage.store.tables import InvestigationRow

# Dumps of real databases, one for each release's schema. They are never edited.
DUMPS = sorted(Path(__file__).with_name("released").glob("*.sql"))


def restore(home, dump):
    home.mkdir()
    with closing(sqlite3.connect(home / "triage.db")) as connection:
        connection.executescript(dump.read_text())


@pytest.mark.parametrize("dump", [None, *DUMPS], ids=lambda dump: dump and dump.stem)
def test_the_migrations_end_at_the_models(home, dump):
    if dump:
        restore(home, dump)
    with open_database(home) as database, database.begin() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, InvestigationRow.metadata) == []


def test_the_first_releases_investigation_reads_back(home):
    restore(home, DUMPS[0])
    (listed,) = triage_json("list")
    shown = triage_json("show", listed["id"])
    assert (shown["outcome"], shown["failure"]["line"]) == ("fix-proposed", 14)
    assert shown["cause"]["polluters"] == ["test/test_settings.py::TestSettings::test_small_tiles"]
    assert "addCleanup" in shown["patch"]
    assert len(triage_json("show", listed["id"], "--runs")) == shown["runs"] > 0


def test_a_newer_releases_database_is_refused(home):
    triage("list")
    with closing(sqlite3.connect(home / "triage.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "newer triage" in triage("list", status=2).stderr
