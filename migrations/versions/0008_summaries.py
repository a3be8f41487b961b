"""What the dashboard filters and sorts by."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "daily_runs",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("day", name="pk_daily_runs"),
    )
    op.create_table(
        "summaries",
        sa.Column("investigation_id", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("need", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("tests", sa.Integer(), nullable=False),
        sa.Column("platforms", sa.Text(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("failed", sa.Integer(), nullable=True),
        sa.Column("runs", sa.Integer(), nullable=True),
        sa.Column("group_key", sa.Text(), nullable=True),
        sa.Column("group_kind", sa.Text(), nullable=True),
        sa.Column("group_label", sa.Text(), nullable=True),
        sa.Column("pull_request", sa.Text(), nullable=True),
        sa.Column("pull_request_number", sa.Integer(), nullable=True),
        sa.Column("review_round", sa.Integer(), nullable=False),
        sa.Column("disabled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("enabled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reproduced", sa.Boolean(), nullable=False),
        sa.Column("proved_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("landed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["investigation_id"], ["investigations.id"], name="fk_summaries_investigation_id"
        ),
        sa.PrimaryKeyConstraint("investigation_id", name="pk_summaries"),
    )
    op.create_index("ix_summaries_group_key", "summaries", ["group_key"])
    op.create_index(
        "ix_summaries_need_updated_at_investigation_id",
        "summaries",
        ["need", "updated_at", "investigation_id"],
    )
    op.create_index(
        "ix_summaries_state_updated_at_investigation_id",
        "summaries",
        ["state", "updated_at", "investigation_id"],
    )
    op.create_index(
        "ix_summaries_totals", "summaries", ["state", "need", "status", "cause", "platforms"]
    )
    # Summaries need the code that reads a dossier, so the dashboard writes them when it starts.
    op.execute(
        """
        INSERT INTO daily_runs (day, runs, seconds)
        SELECT substr(CAST(finished_at AS TEXT), 1, 10), count(*), sum(seconds) FROM runs GROUP BY 1
        """
    )
