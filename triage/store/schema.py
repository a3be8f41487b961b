"""All tables. Importing a module is what adds its tables to the metadata."""

from triage.store import (  # noqa: F401
    agenda,
    commands,
    conversations,
    dispatches,
    iterations,
    landings,
    marks,
    messages,
    runners,
    summaries,
    sweeps,
    tables,
    threads,
    workflow_runs,
)
from triage.store.columns import Table

METADATA = Table.metadata
