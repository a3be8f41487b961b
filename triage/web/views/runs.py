"""One run: its conditions, its result and all that it printed."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from triage.analysis.jobs.trials import Trial
from triage.base.api_fields import PageOnly
from triage.base.codec import load
from triage.store.queries.investigations import output_of
from triage.store.tables.investigations import JobRow, RunRow


@dataclass(frozen=True)
class ConditionsView:
    """What a run was given.

    `before` ran ahead of `test` in its process. `warm_runs` earlier runs left their files.
    """

    commit: str
    patched: bool
    test: str | None
    command: list[str]
    before: list[str]
    variables: dict[str, str]
    options: list[str]
    seed: int
    hash_seed: int
    warm_runs: int
    instruments: PageOnly[list[str]]


@dataclass(frozen=True)
class RunView:
    """One stored run."""

    id: int
    investigation: int
    label: str
    verdict: str
    seconds: float
    finished_at: datetime
    fresh: bool
    sandboxed: bool
    # Why no test could run, if none could.
    problem: str | None
    conditions: ConditionsView
    output: str


def run_of(session: Session, number: int) -> RunView:
    output, row = output_of(session, number), session.get_one(RunRow, number)
    trial = load(Trial, row.trial)
    given = trial.conditions
    conditions = ConditionsView(
        given.commit,
        any(given.patches),
        given.target or None,
        list(given.command),
        list(given.before),
        given.variables,
        list(given.options),
        given.seed,
        given.hash_seed,
        given.warm_runs,
        list(given.instruments),
    )
    return RunView(
        row.id,
        session.get_one(JobRow, row.job_id).investigation_id,
        row.label,
        row.verdict if row.target else "no-test",
        row.seconds,
        row.finished_at,
        not trial.forked,
        trial.sandboxed,
        trial.problem,
        conditions,
        output,
    )
