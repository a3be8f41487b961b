"""Runners in the test's own thread: real detection and real runs, with no queue between."""

import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

from tests.commands import script_log
from tests.standin_vendors import Vendors
from triage.analysis.jobs.machines import Machine
from triage.analysis.jobs.protocol import Registration
from triage.analysis.jobs.spec import Interpreter
from triage.base.clock import now
from triage.base.settings import Configuration
from triage.cli.service_setup import detect_runner_host
from triage.reports.markdown import markdown
from triage.reports.report import report_of
from triage.service.fleet.git_server import job_source
from triage.service.fleet.registration import register_runner
from triage.service.fleet.runner_api import DatabaseRunnerApi
from triage.store.tables.dispatches import DispatchRow
from workers.job_worker import JobWorker

NO_LOCAL_RUNNER = "[service]\nlocal_runner = false\n"
CPU = Machine("Linux, a CPU", {"*": (Interpreter(sys.executable, "3.11.0"),)})
# The stand-in cards compute nothing, so a file in each host's Python says whether it is faulty.
CARD_TEST = """
    import os
    import sys
    import unittest


    class TestPlanner(unittest.TestCase):
        def test_card(self):
            print({k: v for k, v in os.environ.items() if "VISIBLE" in k or "AFFINITY" in k})
            self.assertFalse("CI_MACHINE" in os.environ or os.path.exists(sys.prefix + "/faulty"))


    if __name__ == "__main__":
        unittest.main()
"""
CARD_TITLE = "DISABLED test_card (__main__.TestPlanner)"
CARD_LINES = {
    "cuda": ("| NVIDIA-SMI {driver}    Driver Version: {driver}", "GPU 0: {model} (UUID: GPU-1)"),
    "rocm": ("ROCk module version {driver} is loaded", "  Marketing Name:          {model}"),
    "xpu": ("| 0 | Device Name: {model} |", "| | Driver Version: {driver} |"),
}


def disable(site, family=None, model=None, driver=None, image=None):
    """Ask for a test that failed on such a machine of CI's."""
    site.project.commit({"test/test_planner.py": CARD_TEST})
    site.upstream.push(site.project)
    log = script_log(site.project, hidden={"CI_MACHINE": "1"}, runner="ci-machine")
    if image:
        log = log.replace("  PYTHONPATH: .", f"  DOCKER_IMAGE: {image}\n  PYTHONPATH: .")
    job = ci_job(site, log, family, model, driver)
    return site.ask(site.upstream.open_issue(CARD_TITLE, f"See [workflow logs]({job.url})"))


def ci_job(site, log, family, model, driver):
    lines = [line.format(model=model, driver=driver) for line in CARD_LINES.get(family, ())]
    log = "".join(f"2026-01-05T10:00:00.0000000Z {line}\n" for line in lines) + log
    return site.upstream.add_job(log, labels=["ci-machine"])


class Host:
    def __init__(self, site, name, family=None, faulty=False, settings=None, **cards):
        self.site, self.name = site, name
        self.vendors = Vendors(site.project.path.with_name(name))
        if family:
            self.vendors.add(family, **cards)
        if faulty:
            (Path(self.vendors.python).parents[1] / "faulty").touch()
        own = {"repositories": {"*": {"pythons": [self.vendors.python]}}}
        own |= {"limits": {"parallel_runs": 1}} | (settings(self) if settings else {})
        with self._on_it():
            self.runner_host = detect_runner_host(Configuration.model_validate(own), is_local=False)
        self.queue, service = self.runner_host.machine.queue, site.service
        api, home = DatabaseRunnerApi(service.database), self.vendors.folder / "home"
        self.worker = JobWorker(
            name, home, api, lambda _, job: job_source(service, job), self.runner_host, "process"
        )
        self.worker.on_unhealthy_device = self.register
        self.register()

    def _on_it(self):
        return patch.dict(os.environ, self.vendors.variables)

    def register(self, **more):
        with self._on_it():
            machine, cards = self.runner_host.machine, self.runner_host.cards()
        register_runner(
            self.site.service, Registration(self.name, "process", machine, cards, **more)
        )

    def work(self):
        """Offer it each waiting job of its queue, and return how many it claimed."""
        own = [each.id for each in waiting(self.site) if each.queue == self.queue]
        with self._on_it():
            for number in own:
                self.worker.run_job(number)
        return sum(each.id in own for each in self.site.rows(DispatchRow, runner=self.name))


def waiting(site):
    """Return the attempts that a queue would now give out."""
    return [each for each in site.rows(DispatchRow, state="waiting") if each.due_at <= now()]


def drive(site, *hosts):
    """Until nothing is left to do."""
    site.settle()
    while sum(host.work() for host in hosts):
        site.settle()
    for host in hosts:
        host.worker._executors.close()


def report(site, number=1):
    return markdown(report_of(site.investigation(number))).replace("\\", "")


def runner_toml(python, more=""):
    return f'{more}\n[repositories."*"]\npythons = [{json.dumps(python)}]\n'
