"""The service's agenda, marks and threads."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "marks",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_marks"),
    )
    op.create_table(
        "agenda",
        sa.Column("investigation_id", sa.Integer(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("wakes", sa.Integer(), nullable=False),
        sa.Column("waiting", sa.Text(), nullable=True),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["investigation_id"], ["investigations.id"], name="fk_agenda_investigation_id"
        ),
        sa.PrimaryKeyConstraint("investigation_id", name="pk_agenda"),
    )
    op.create_index("ix_agenda_due_at", "agenda", ["due_at"])
    op.create_table(
        "threads",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("investigation_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("head", sa.Text(), nullable=True),
        sa.Column("has_news", sa.Boolean(), nullable=False),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("undecided_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["investigation_id"], ["investigations.id"], name="fk_threads_investigation_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_threads"),
        sa.UniqueConstraint("repository", "number", name="uq_threads_repository_number"),
    )
    op.create_index("ix_threads_head", "threads", ["head"])
    op.create_index("ix_threads_investigation_id", "threads", ["investigation_id"])
    # Drafts that the command line has published take commands too.
    op.execute(
        """
        INSERT INTO threads
            (investigation_id, role, repository, number, url, is_open, head, has_news, created_at)
        SELECT (
            SELECT min(coalesce(i.joined_id, i.id))
            FROM investigation_pull_requests l JOIN investigations i ON i.id = l.investigation_id
            WHERE l.pull_request_id = p.id
        ), 'draft', p.repository, p.number, p.url, true, p."commit", true, p.updated_at
        FROM pull_requests p
        WHERE p.id IN (SELECT pull_request_id FROM investigation_pull_requests)
        """
    )
