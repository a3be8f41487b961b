"""Alembic's entry point. triage.store.database hands it an open connection."""

from alembic import context

from triage.store.tables import InvestigationRow

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=InvestigationRow.metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
