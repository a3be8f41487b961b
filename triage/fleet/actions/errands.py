"""Take one run a step further: send it, watch it, collect it, or call it off."""

import logging
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import select

from triage.codec import load
from triage.fleet.actions import artifacts, labels
from triage.fleet.actions.parcels import Parcel, TooLarge, input_for
from triage.fleet.desk import LONGEST_NOTE, StoreDesk
from triage.fleet.machines import Machine
from triage.fleet.orders import Ending, Orders, Ticket
from triage.github.downloads import Downloads
from triage.github.faults import BadTokenError, RateLimitError, UnavailableError
from triage.github.workflows import Workflow, WorkflowRun
from triage.service.core import Service
from triage.service_settings import ActionsSettings
from triage.store.bench import stored_trials
from triage.store.columns import now
from triage.store.database import reading
from triage.store.dispatches import OPEN, DispatchRow, State, end
from triage.store.runners import RunnerRow
from triage.store.tables import InvestigationRow, JobRow, RunRow
from triage.store.workflow_runs import WorkflowRunRow

# A run that GitHub has not shown by then is taken for never started.
APPEARS_WITHIN = timedelta(minutes=5)
# For this long we look out for it all the same, to cancel it.
STRAYS_FOR = timedelta(hours=2)
_log = logging.getLogger(__name__)


@dataclass
class Errand:
    service: Service
    settings: ActionsSettings
    workflow: Workflow
    row: WorkflowRunRow
    # None for a survey.
    dispatch: DispatchRow | None

    @property
    def wanted(self) -> bool:
        return self.row.fault is None and (self.dispatch is None or self.dispatch.state in OPEN)

    def send(self) -> None:
        workflow, row = self.workflow, self.row
        if (packing := self._parcel()) is None:
            return
        try:
            job = input_for(workflow.github, workflow.repository, *packing)
        except TooLarge as error:
            self._give_up(str(error))
            return
        ref = self.settings.ref or workflow.github.repository(workflow.repository)["default_branch"]
        self._store(sent_at=now(), repository=workflow.repository)
        try:
            run = workflow.dispatch(ref, {"name": row.name, "runner": row.label, "job": job})
        except (UnavailableError, BadTokenError, RateLimitError):
            # Only a refusal shows that there is no run.
            self._store(sent_at=None)
            raise
        self._store(run_id=run)
        self.note(f"queued on GitHub for a {row.label} machine")

    def _parcel(self) -> tuple[Parcel, set[str]] | None:
        """With the keys of the job's own trials. None if it has just been withdrawn."""
        if self.dispatch is None:
            return Parcel(), set()
        with reading(self.service.database) as session:
            dispatch = session.get_one(DispatchRow, self.dispatch.id)
            if dispatch.orders is None:
                return None
            orders, job = load(Orders, dispatch.orders), session.get_one(JobRow, dispatch.job_id)
            setup = session.get_one(InvestigationRow, dispatch.investigation_id).setup
            spec = replace(orders.spec, done=stored_trials(session, job, setup))
            own = set(session.scalars(select(RunRow.key).filter_by(job_id=job.id)))
            known = session.get(RunnerRow, dispatch.queue)
        trusted = known is None or load(Machine, known.machine).unsandboxed is None
        needs_sandbox = trusted and not spec.workplace.sandbox.allow_unsandboxed
        return Parcel(replace(orders, spec=spec, path=""), needs_sandbox), own

    def look(self) -> None:
        if self.wanted and not labels.allowed(self.settings, self.row.label):
            self._give_up(f"{self.row.label} is no longer among actions.labels")
        if self.row.sent_at is None:
            if not self.wanted:
                self._store(ended_at=now())
            return
        run, age = self._run(), now() - self.row.sent_at
        if self.wanted:
            self._watch(run, age)
        if not self.wanted and self.row.ended_at is None:
            stopped = run is not None and (run.finished or self.workflow.cancel(run.id))
            if stopped or age > STRAYS_FOR:
                self._store(ended_at=now())

    def _run(self) -> WorkflowRun | None:
        row = self.row
        if row.run_id:
            run = self.workflow.run(row.run_id)
        else:
            runs = self.workflow.runs(since=f"{row.created_at - timedelta(days=1):%Y-%m-%d}")
            run = next((run for run in runs if run.title == row.name), None)
        if run and row.url is None:
            self._store(run_id=run.id, url=run.url)
        return run

    def _watch(self, run: WorkflowRun | None, age: timedelta) -> None:
        label, minutes = self.row.label, self.settings.queue_minutes
        if run is None:
            if age > APPEARS_WITHIN:
                self._give_up("its run was deleted" if self.row.url else "GitHub started no run")
        elif run.finished:
            self._collect(run)
            self._store(ended_at=now())
        elif run.running:
            self._claim()
            self.note(f"running at {run.url}")
        elif age > timedelta(minutes=minutes):
            self._give_up(f"no {label} machine came free in {minutes:g} minutes")
        else:
            self.note(f"queued on GitHub for a {label} machine: {run.url}")

    def _collect(self, run: WorkflowRun) -> None:
        github, downloads = self.workflow.github, Downloads(self.service.settings)
        try:
            with artifacts.opened(github, downloads, self.workflow.repository, run.id) as contents:
                lack = self._take(contents)
        except artifacts.Unusable as error:
            lack = f"its artifact {error}"
        if lack:
            how = {"cancelled": "was cancelled", "success": "ended"}.get(run.conclusion or "")
            self._give_up(f"{run.url} {how or 'failed'}, and {lack}")

    def _take(self, contents: artifacts.Contents) -> str | None:
        """What is lacking, if anything. Whole trials are kept even then."""
        if machine := contents.machine():
            with self.service.database.begin() as session:
                labels.enlist(session, self.row.label, machine)
        if self.dispatch is None and machine:
            return None
        if self.dispatch:
            self._claim()
            desk, ticket = StoreDesk(self.service.database), self._ticket
            for finished in contents.trials():
                desk.keep(ticket, finished)
        match contents.ending():
            case Ending(how="answered" | "out-of-time" | "failed") as ending if self.dispatch:
                desk.close(ticket, ending)
                return None
            # A job that is handed back counts as an attempt here, since each costs a machine.
            case Ending(reason=str(reason)):
                return f"it said: {reason}"
        return "its job was not finished"

    @property
    def _ticket(self) -> Ticket:
        assert self.dispatch
        return Ticket(self.dispatch.id, self.dispatch.token)

    def _claim(self) -> None:
        if self.dispatch and self.dispatch.state == State.WAITING:
            StoreDesk(self.service.database).claim(self._ticket, self.dispatch.queue)

    def note(self, text: str) -> None:
        """Show on the job what it is waiting for."""
        if self.dispatch and self.dispatch.note != text:
            StoreDesk(self.service.database).beat(self._ticket, text)

    def _give_up(self, reason: str) -> None:
        self.row.fault = reason = reason[:LONGEST_NOTE]
        _log.warning("gave up on a run on %s: %s", self.row.label, reason)
        with self.service.database.begin() as session:
            session.merge(self.row)
            dispatch = self.dispatch and session.get_one(DispatchRow, self.dispatch.id)
            if dispatch is None:
                labels.survey_ended(session, self.row.label, reason)
            elif dispatch.state in OPEN:
                end(session, dispatch, State.LOST, reason)

    def _store(self, **values: object) -> None:
        for name, value in values.items():
            setattr(self.row, name, value)
        with self.service.database.begin() as session:
            session.merge(self.row)
