"""Get experiments done, storing each job, each run as it ends, and each answer."""

import zlib
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from triage.codec import digest, dump, load
from triage.jobs.experiments import Answer, Experiment
from triage.jobs.spec import VERSION, Executor, Expected, JobSpec, Workplace
from triage.jobs.trials import Trial, Verdict
from triage.store.columns import now
from triage.store.database import Database
from triage.store.reading import cost_of
from triage.store.tables import InvestigationRow, JobRow, RunRow


class Watcher(Protocol):
    """Told of progress, for a person who is waiting."""

    def working_on(self, label: str) -> None: ...

    def ran(self, verdict: Verdict) -> None: ...

    def moved(self, reason: str, stage: str) -> None: ...


class StoredBench:
    def __init__(
        self,
        database: Database,
        row: InvestigationRow,
        workplace: Workplace,
        executor: Executor,
        watcher: Watcher,
    ) -> None:
        self.database, self.row, self.workplace = database, row, workplace
        self.executor, self.watcher = executor, watcher
        self._done: dict[str, Trial] = {}
        self._targets_loaded: set[str] = set()

    def run(self, experiment: Experiment[Answer], expected: Expected | None = None) -> Answer:
        name, parameters = type(experiment).__name__, dump(experiment)
        with self.database.begin() as session:
            job = self._job(session, name, parameters, digest(name, parameters, expected))
            if job.answer is None:
                self._load_trials(session, _targets_in(parameters))
                spent = cost_of(session, self.row)[1]
        if job.answer is None:
            seconds = self.workplace.limits.runner_minutes * 60 - spent
            done = tuple(self._done.values())
            spec = JobSpec(VERSION, name, parameters, self.workplace, expected, seconds, done)
            answer = self.executor(spec, _JobSink(self, job.id))
            with self.database.begin() as session:
                job = session.get_one(JobRow, job.id)
                job.answer, job.finished_at = answer, now()
        loaded: Answer = load(experiment.answer_type(), job.answer)
        return loaded

    def _job(self, session: Session, name: str, parameters: dict[str, Any], key: str) -> JobRow:
        place = {"investigation_id": self.row.id, "round": self.row.round, "key": key}
        job = session.scalar(select(JobRow).filter_by(**place))
        if job is None:
            job = JobRow(**place, version=VERSION, experiment=name, parameters=parameters)
            session.add(job)
        return job

    def _load_trials(self, session: Session, targets: set[str]) -> None:
        """Any investigation's trials will do, so long as the set-up was the same."""
        ours = (JobRow.investigation_id == self.row.id) & (JobRow.round == self.row.round)
        stored = select(RunRow.trial).join(JobRow).where(RunRow.setup == self.row.setup)
        for target in targets - self._targets_loaded:
            found = stored.where(RunRow.target == target, or_(RunRow.reusable, ours))
            trials = (load(Trial, value) for value in session.scalars(found.order_by(RunRow.id)))
            self._done |= {trial.key: trial for trial in trials}
        self._targets_loaded |= targets

    def keep(self, job: int, trial: Trial, verdict: Verdict, label: str, output: str) -> None:
        run = RunRow(job_id=job, setup=self.row.setup, key=trial.key, label=label, verdict=verdict)
        run.target, run.seconds = trial.conditions.target, trial.seconds
        run.reusable, run.trial = trial.problem is None, dump(trial)
        run.compressed_output = zlib.compress(output.encode(errors="replace"))
        with self.database.begin() as session:
            session.add(run)
        self._done[trial.key] = trial
        self.watcher.ran(verdict)


@dataclass(frozen=True)
class _JobSink:
    bench: StoredBench
    job: int

    def working_on(self, label: str) -> None:
        self.bench.watcher.working_on(label)

    def finished(self, trial: Trial, verdict: Verdict, label: str, output: str) -> None:
        self.bench.keep(self.job, trial, verdict, label, output)


def _targets_in(value: object) -> set[str]:
    """The targets of all conditions in a job's parameters."""
    if isinstance(value, dict) and "commit" in value and "python" in value:
        return {value.get("target", "")}
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {target for part in parts for target in _targets_in(part)}
