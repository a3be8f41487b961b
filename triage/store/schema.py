"""All tables. Importing a module is what adds its tables to the metadata."""

from triage.store.columns import Table
from triage.store.tables import (  # noqa: F401
    agenda,
    commands,
    comments,
    dispatches,
    investigations,
    iterations,
    landings,
    marks,
    messages,
    runners,
    summaries,
    sweeps,
    threads,
    workflow_runs,
)

METADATA = Table.metadata
