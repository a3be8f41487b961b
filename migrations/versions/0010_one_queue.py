"""Drop dispatches.sent, and renew the tokens that were put in the runners' queues."""

import secrets
import sqlite3

import sqlalchemy as sql
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # Every runner can read those. A running job keeps its own, so that its result still arrives.
    connection = op.get_bind()
    exposed = "SELECT id FROM dispatches WHERE sent AND state = 'waiting' AND queue <> 'local'"
    renew = sql.text("UPDATE dispatches SET token = :token WHERE id = :id")
    for number in connection.scalars(sql.text(exposed)).all():
        connection.execute(renew, {"token": secrets.token_urlsafe(24), "id": number})
    # Before 3.35 SQLite must copy the table, which fails once workflow_runs refers to a row of it.
    must_copy = connection.dialect.name == "sqlite" and sqlite3.sqlite_version_info < (3, 35)
    with op.batch_alter_table("dispatches", recreate="always" if must_copy else "never") as table:
        table.drop_column("sent")
