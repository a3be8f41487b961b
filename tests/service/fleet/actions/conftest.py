import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.services import UPSTREAM
from tests.standin_github.workflows import Workflow
from triage.analysis.jobs.experiments import Observe, ObserveResult
from triage.analysis.jobs.protocol import FinishedTrial, JobOutcome, JobPayload
from triage.analysis.jobs.spec import VERSION, Interpreter, JobSpec
from triage.analysis.jobs.trials import Conditions, Record, Trial
from triage.base.codec import digest, dump
from triage.investigation.rounds import job_config_for
from triage.service.fleet.actions.executor import follow_runs
from triage.service.fleet.actions.labels import sync_label_runners
from triage.service.fleet.actions.packed_jobs import unpack_job
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.investigations import JobRow
from triage.store.tables.runners import RunnerRow
from triage.store.tables.workflow_runs import WorkflowRunRow

ROOT = Path(__file__).parents[4]


class ActionsSite:
    """A site whose [actions] name a repository with the workflow from deploy/."""

    name, label = "acme/lab", "linux.2xlarge"
    target = "test/test_planner.py::TestPlanner::test_default"

    def __init__(self, site, folder):
        self.site, self.folder = site, folder
        self.repository = site.github.add_repository(self.name, site.project, private=True)
        text = (ROOT / "deploy/triage-job.yml").read_text()
        self.workflow = Workflow(self.repository, "triage-job.yml", text)
        self.workflow.variables["TRIAGE_TOML"] = (
            f"limits.parallel_runs = 1\nrepositories.'*'.pythons = [{json.dumps(sys.executable)}]\n"
        )
        self.runs = self.workflow.runs
        self.plain = Conditions(site.project.head, sys.executable, self.target)
        self.configure()

    def configure(self, more="", labels=("linux.*",), toml=""):
        actions = f'[actions]\nrepository = "{self.name}"\nlabels = {json.dumps(labels)}\n{more}'
        self.site.configure(f"{toml}\n[limits]\nparallel_runs = 1\n{actions}", publish=False)

    def dispatch(self, experiment=None, priority=0, place=None):
        """A waiting dispatch of investigation 1, as its job client makes one. Returns its id."""
        service, experiment = self.site.service, experiment or Observe("alone", (self.plain,))
        name, parameters = type(experiment).__name__, dump(experiment)
        section, pythons = service.repository(UPSTREAM)[1], (Interpreter(sys.executable, "3.11.7"),)
        place = place or job_config_for(service.configuration, section, pythons)
        payload = JobPayload(
            JobSpec(VERSION, name, parameters, place), UPSTREAM, "/x", self.plain.commit
        )
        number, key = 1 if self.site.rows(JobRow) else self.site.ask(), digest(parameters)
        sync_label_runners(service, self.label)
        with service.database.begin() as session:
            job = session.query(JobRow).filter_by(key=key).first()
            job = job or JobRow(investigation_id=number, round=0, key=key, version=VERSION)
            job.experiment, job.parameters = name, parameters
            session.add(job)
            session.flush()
            dispatch = DispatchRow(job_id=job.id, investigation_id=number, orders=dump(payload))
            dispatch.queue, dispatch.priority = f"actions/{self.label}", priority
            session.add(dispatch)
        return dispatch.id

    def poll(self):
        """What the service does at each poll. Returns the last dispatch."""
        follow_runs(self.site.service)
        return next(reversed(self.site.rows(DispatchRow)), None)

    def let_pass(self, time):
        with self.site.service.database.begin() as session:
            for row in session.query(WorkflowRunRow):
                row.sent_at = row.sent_at and row.sent_at - time
            for runner in session.query(RunnerRow):
                runner.changed_at -= time

    def packed(self, run):
        return unpack_job(run.inputs["job"], self.site.service.github(), self.name)

    def trial(self, repeat=0):
        conditions = replace(self.plain, repeat=repeat)
        return Trial(digest(conditions), conditions, (Record(self.target, "passed"),))

    def results(self, trials=1, outcome="answered"):
        """An artifact's files."""
        done = [self.trial(repeat) for repeat in range(trials)]
        if outcome == "answered":
            outcome = JobOutcome("answered", dump(ObserveResult(tuple(done), ("passed",) * trials)))
        members = {
            "trials.jsonl": [FinishedTrial(trial, "passed", "alone", "1 passed") for trial in done],
            "ending.json": [outcome] if outcome else [],
        }
        return {
            name: "".join(json.dumps(dump(value)) + "\n" for value in values)
            for name, values in members.items()
            if values
        }

    def execute(self, run):
        """On a machine that has triage installed, and knows nothing of the service."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        home = self.folder / "machine"
        run.execute(self.folder, {"PATH": path, "HOME": str(home), "no_proxy": "127.0.0.1"})


@pytest.fixture
def actions(site, tmp_path):
    return ActionsSite(site, tmp_path)
