"""Drop dispatches.sent: DBOS knows which jobs its queues hold."""

import sqlite3

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # Before 3.35 SQLite must copy the table, which fails once workflow_runs refers to a row of it.
    must_copy = op.get_bind().dialect.name == "sqlite" and sqlite3.sqlite_version_info < (3, 35)
    with op.batch_alter_table("dispatches", recreate="always" if must_copy else "never") as table:
        table.drop_column("sent")
