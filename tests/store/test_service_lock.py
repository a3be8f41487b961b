"""Only one service writes to a PostgreSQL database."""

from contextlib import ExitStack

from sqlalchemy.exc import OperationalError

from tests.services import until
from triage.store.service_lock import service_lock
from triage.store.setup import open_database
from triage.store.tables.marks import set_mark


def test_one_service_to_a_database_also_after_its_restart(postgresql, tmp_path):
    url = postgresql.new_database()

    def can_write(database):
        try:
            with database.begin() as session:
                set_mark(session, "written", {})
        except OperationalError:
            return False
        return True

    with ExitStack() as stack:
        first, second = (stack.enter_context(open_database(tmp_path / n, url)) for n in "ab")
        assert stack.enter_context(service_lock(first))
        with service_lock(second) as held:
            assert not held
        postgresql.stop()
        try:
            until(lambda: not can_write(first))
        finally:
            postgresql.start()
        # Whichever comes first has it, and the other soon writes nothing.
        with service_lock(second) as held:
            until(lambda: can_write(first) != held)
        until(lambda: can_write(first))
