"""What the dashboard filters and sorts by."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "summaries",
        sa.Column("investigation_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["investigation_id"], ["investigations.id"], name="fk_summaries_investigation_id"
        ),
        sa.PrimaryKeyConstraint("investigation_id", name="pk_summaries"),
    )
