"""Drop dispatches.sent: DBOS knows which jobs its queues hold."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # Not in a batch: on SQLite that drops the table, to which workflow_runs refers.
    op.drop_column("dispatches", "sent")
