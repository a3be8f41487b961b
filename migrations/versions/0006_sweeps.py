"""What sweeps have seen."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "sweeps",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("found", sa.Integer(), nullable=False),
        sa.Column("started", sa.Integer(), nullable=False),
        sa.Column("held", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sweeps"),
    )
    op.create_index("ix_sweeps_repository", "sweeps", ["repository"])
    op.create_table(
        "disabled",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("test", sa.Text(), nullable=False),
        sa.Column("platforms", sa.Text(), nullable=False),
        sa.Column("disabled_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("enabled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("investigation_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["investigation_id"], ["investigations.id"], name="fk_disabled_investigation_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_disabled"),
        sa.UniqueConstraint(
            "repository", "number", "test", name="uq_disabled_repository_number_test"
        ),
    )
    op.create_index("ix_disabled_investigation_id", "disabled", ["investigation_id"])
