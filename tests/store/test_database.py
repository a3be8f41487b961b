"""SQLite and PostgreSQL behave alike."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.commands import triage
from triage.store.database import read_session
from triage.store.tables.marks import MarkRow, get_mark, set_mark


def test_any_text_and_number_comes_back(either_database, database):
    value = {"text": "a\0b\udcff", "numbers": [math.inf, -math.inf, 1.5], "nan": math.nan}
    noon = datetime(2026, 1, 5, 12, tzinfo=timezone(timedelta(hours=-8)))
    with database.begin() as session:
        session.add(MarkRow(name="a\0b\udcff", value=value, at=noon))
    with read_session(database) as session:
        (row,) = session.query(MarkRow)
    assert math.isnan(row.value.pop("nan"))
    assert row.value == {"text": "a\0b\udcff", "numbers": [math.inf, -math.inf, 1.5]}
    assert (row.name, row.at, row.at.tzinfo) == ("a\\0b\\udcff", noon, UTC)


def test_writers_take_turns(either_database, database):
    def count(_):
        with database.begin() as session:
            set_mark(session, "count", {"count": get_mark(session, "count").get("count", 0) + 1})

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(count, range(40)))
    with read_session(database) as session:
        assert get_mark(session, "count") == {"count": 40}


def test_a_reader_neither_waits_for_a_writer_nor_sees_it(either_database, database):
    with database.begin() as writer:
        set_mark(writer, "news", {"is": "uncommitted"})
        writer.flush()
        with read_session(database) as reader:
            assert get_mark(reader, "news") == {}


@pytest.mark.parametrize("url", ["mysql://ann:hunter2@db/triage", "hunter2"])
def test_a_url_that_is_not_postgresqls_is_refused_unrepeated(url, monkeypatch):
    monkeypatch.setenv("TRIAGE_DATABASE_URL", url)
    said = triage("list", status=2).stderr
    assert "TRIAGE_DATABASE_URL" in said and "hunter2" not in said


def test_a_database_that_does_not_answer_is_an_outside_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIAGE_DATABASE_URL", f"postgresql://ann:hunter2@/triage?host={tmp_path}")
    (said,) = triage("list", status=3).stderr.splitlines()
    assert "TRIAGE_DATABASE_URL" in said and "hunter2" not in said
