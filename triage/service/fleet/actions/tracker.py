"""Track the workflow run of one attempt at a job."""

import logging
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy.orm import Session

from triage.analysis.jobs.machines import ACTIONS
from triage.analysis.jobs.protocol import JobClaim, JobToken, values_named
from triage.base.clock import now
from triage.base.errors import InputError
from triage.base.service_settings import ActionsSettings
from triage.github.downloads import Downloads
from triage.github.errors import BadTokenError, RateLimitError, UnavailableError
from triage.github.workflows import Workflow, WorkflowRun
from triage.service.fleet.actions import artifacts
from triage.service.fleet.actions.labels import suspend_if_never_answered
from triage.service.fleet.actions.packed_jobs import JobTooLarge, PackedJob, workflow_input
from triage.service.fleet.runner_api import LONGEST_NOTE, DatabaseRunnerApi, payload_of
from triage.service.runtime.state import Service
from triage.store.database import read_session
from triage.store.queries.fleet import cross_checks_of, run_keys
from triage.store.queries.investigations import request_of
from triage.store.tables.agenda import wake
from triage.store.tables.dispatches import OPEN_STATES, DispatchRow, DispatchState, end_dispatch
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.workflow_runs import WorkflowRunRow

# A run that GitHub has not shown by then is taken for never started.
APPEARS_WITHIN = timedelta(minutes=5)
# For this long after its attempt has ended, we look for a run and try to cancel it.
CANCEL_WITHIN = timedelta(hours=2)
_log = logging.getLogger(__name__)


@dataclass
class WorkflowRunTracker:
    """Takes one workflow run a step further: sends, watches, collects or cancels it."""

    service: Service
    settings: ActionsSettings
    workflow: Workflow
    row: WorkflowRunRow
    dispatch: DispatchRow

    def __post_init__(self) -> None:
        self._label = self.dispatch.queue.removeprefix(ACTIONS)
        self._api = DatabaseRunnerApi(self.service.database)
        self._token = JobToken(self.dispatch.id, self.dispatch.token)

    def send(self) -> None:
        """Ask GitHub to start the run."""
        workflow, github = self.workflow, self.workflow.github
        ref = self.settings.ref or github.repository(workflow.repository)["default_branch"]
        with read_session(self.service.database) as session:
            dispatch = session.get_one(DispatchRow, self.dispatch.id)
            if dispatch.state not in OPEN_STATES:
                return
            packed, own_trials = _pack(session, dispatch), run_keys(session, dispatch.job_id)
        try:
            job = workflow_input(github, workflow.repository, packed, own_trials)
        except JobTooLarge as error:
            self._give_up(str(error))
            return
        self._store(sent_at=now(), repository=workflow.repository)
        try:
            run = workflow.dispatch(ref, {"name": self.row.name, "runner": self._label, "job": job})
        except (UnavailableError, BadTokenError, RateLimitError):
            # Only a refusal shows that there is no run.
            self._store(sent_at=None)
            raise
        self._store(run_id=run)
        self.note(f"queued on GitHub for a {self._label} machine")

    def poll(self) -> None:
        """Bring the attempt up to date with its run, or cancel the run of an ended attempt."""
        if self.row.sent_at is None:
            if self.dispatch.ended_at:
                self._store(ended_at=now())
            return
        run = self._run()
        if self.dispatch.ended_at is None:
            self._watch(run, now() - self.row.sent_at)
        if self.dispatch.ended_at:
            stopped = run is not None and (run.finished or self.workflow.cancel(run.id))
            if stopped or now() - self.dispatch.ended_at > CANCEL_WITHIN:
                self._store(ended_at=now())

    def _run(self) -> WorkflowRun | None:
        row = self.row
        if row.run_id:
            run = self.workflow.run(row.run_id)
        else:
            day_before = self.dispatch.created_at - timedelta(days=1)
            runs = self.workflow.runs(since=f"{day_before:%Y-%m-%d}")
            run = next((run for run in runs if run.title == row.name), None)
        if run and row.url is None:
            self._store(run_id=run.id, url=run.url)
        return run

    def _watch(self, run: WorkflowRun | None, age: timedelta) -> None:
        minutes = self.settings.queue_minutes
        if run is None:
            if age > APPEARS_WITHIN:
                self._give_up("its run was deleted" if self.row.url else "GitHub started no run")
        elif run.finished:
            self._collect(run)
        elif run.running:
            if self._claim():
                with self.service.database.begin() as session:
                    # So that it no longer says that it waits for a machine.
                    wake(session, self.dispatch.investigation_id)
            self.note(f"running at {run.url}")
        elif age > timedelta(minutes=minutes):
            with self.service.database.begin() as session:
                suspend_if_never_answered(session, self.dispatch.queue)
            self._give_up(f"no {self._label} machine came free in {minutes:g} minutes")
        else:
            self.note(f"queued on GitHub for a {self._label} machine: {run.url}")

    def _collect(self, run: WorkflowRun) -> None:
        github, downloads = self.workflow.github, Downloads(self.service.settings)
        try:
            with artifacts.open_artifact(
                github, downloads, self.workflow.repository, run.id
            ) as contents:
                missing = self._take(contents)
        except artifacts.UnusableArtifact as error:
            missing = f"its artifact {error}"
        if missing is None:
            self._store(ended_at=now())
        else:
            how = {"cancelled": "was cancelled", "success": "ended"}.get(run.conclusion or "")
            self._give_up(f"{run.url} {how or 'failed'}, and {missing}")

    def _take(self, contents: artifacts.JobArtifact) -> str | None:
        """Store an artifact's whole trials and its outcome. Return what is missing, if any."""
        self._claim()
        try:
            for finished in contents.trials():
                self._api.save_trial(self._token, finished)
        except InputError as error:
            return f"a trial was refused: {error}"
        if (outcome := contents.outcome()) is None:
            return "its job was not finished"
        # Here that counts as an attempt, or a sick card would be sent jobs without end.
        if outcome.how == "withdrawn":
            return f"it handed the job back: {outcome.reason}"
        self._api.finish(self._token, outcome)
        return None

    def _claim(self) -> bool:
        waiting = self.dispatch.state == DispatchState.WAITING
        return waiting and bool(self._api.claim(JobClaim(self.dispatch.id, self.dispatch.queue)))

    def note(self, text: str) -> None:
        """Show the run's progress on its attempt."""
        if self.dispatch.note != text or self.dispatch.state == DispatchState.RUNNING:
            self._api.heartbeat(self._token, text)

    def _give_up(self, reason: str) -> None:
        _log.warning(reason, extra={"investigation": self.dispatch.investigation_id})
        with self.service.database.begin() as session:
            self.dispatch = session.get_one(DispatchRow, self.dispatch.id)
            if self.dispatch.state in OPEN_STATES:
                end_dispatch(session, self.dispatch, DispatchState.LOST, reason[:LONGEST_NOTE])

    def _store(self, **values: object) -> None:
        for name, value in values.items():
            setattr(self.row, name, value)
        with self.service.database.begin() as session:
            session.merge(self.row)


def _pack(session: Session, dispatch: DispatchRow) -> PackedJob:
    payload = payload_of(session, dispatch)
    patched = any(values_named(payload.spec.parameters, "patches"))
    needs_sandbox = patched and not _is_known_unsandboxed(session, dispatch)
    return PackedJob(replace(payload, path=""), needs_sandbox)


def _is_known_unsandboxed(session: Session, dispatch: DispatchRow) -> bool:
    """Return whether the round knows of no sandbox there, and so sends only trusted patches."""
    row = session.get_one(InvestigationRow, dispatch.investigation_id)
    assigned = cross_checks_of(session, row).stand_in or request_of(session, row).seat
    return bool(assigned and assigned.unsafe and assigned.placement.queue == dispatch.queue)
